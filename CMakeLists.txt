cmake_minimum_required(VERSION 3.25)
project(whilst VERSION 0.1.0 DESCRIPTION "An agent runtime that keeps working whilst its commands run" LANGUAGES CXX)

option(WHILST_BUILD_CLI "Build the whilst program" ${PROJECT_IS_TOP_LEVEL})
option(WHILST_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WHILST_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" ${PROJECT_IS_TOP_LEVEL})
option(WHILST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(store)
add_subdirectory(apps/keeper)
add_subdirectory(runtime)
add_subdirectory(tools)

if(WHILST_BUILD_CLI)
    add_subdirectory(apps/cli)
endif()
if(WHILST_BUILD_TESTS)
    enable_testing()
    add_subdirectory(test)
endif()
