find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
# Process v2 is header-only before Boost 1.86.
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
    find_package(Boost CONFIG REQUIRED COMPONENTS process)
endif()
find_package(OpenSSL 3 REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)
# The static library, where there is one, spares every start the loading of a shared one.
pkg_check_modules(YAML_CPP REQUIRED yaml-cpp>=0.7)
find_library(YAML_CPP_LIBRARY NAMES libyaml-cpp.a yaml-cpp HINTS ${YAML_CPP_LIBRARY_DIRS} REQUIRED)
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

find_program(CCACHE_PROGRAM ccache)
if(PROJECT_IS_TOP_LEVEL AND CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
        ${CCACHE_PROGRAM})
endif()
