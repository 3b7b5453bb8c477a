cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

# A parent project may have added whilst already, with add_subdirectory or FetchContent.
if(NOT TARGET whilst::whilst)
    find_package(whilst 0.1 REQUIRED)
endif()

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE whilst::whilst)
