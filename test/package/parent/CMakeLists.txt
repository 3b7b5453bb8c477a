# A parent with habits of its own, which fetches whilst and checks that nothing else came with it.
cmake_minimum_required(VERSION 3.25)
project(parent VERSION 1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_UNITY_BUILD ON)
set(BUILD_SHARED_LIBS ON)
find_package(Boost REQUIRED)
set(CMAKE_DISABLE_FIND_PACKAGE_doctest ON)
set(CMAKE_DISABLE_FIND_PACKAGE_CLI11 ON)

set(settings CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD CMAKE_CXX_COMPILER_LAUNCHER CMAKE_EXE_LINKER_FLAGS
    CMAKE_POSITION_INDEPENDENT_CODE CMAKE_INSTALL_LIBDIR CMAKE_PROJECT_VERSION BUILD_SHARED_LIBS MD4C_FOUND)
foreach(setting IN LISTS settings)
    set(before_${setting} "${${setting}}")
endforeach()

include(FetchContent)
FetchContent_Declare(whilst GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(whilst)

foreach(setting IN LISTS settings)
    if(NOT "${before_${setting}}" STREQUAL "${${setting}}")
        message(FATAL_ERROR "whilst changed ${setting}")
    endif()
endforeach()

get_directory_property(folders DIRECTORY ${whilst_SOURCE_DIR} SUBDIRECTORIES)
list(FILTER folders EXCLUDE REGEX "/(store|runtime|tools|runtime/executors/keeper)$")
if(folders)
    message(FATAL_ERROR "whilst added more than its library: ${folders}")
endif()

add_subdirectory(embed)
