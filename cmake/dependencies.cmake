# The cache entries and pkg-config targets made here carry our name, because a parent project shares them.
set(WHILST_BOOST_COMPONENTS url)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
# Process v2 is header-only before Boost 1.86.
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
    list(APPEND WHILST_BOOST_COMPONENTS process)
    find_package(Boost CONFIG REQUIRED COMPONENTS ${WHILST_BOOST_COMPONENTS})
endif()
find_package(OpenSSL 3 REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(WHILST_RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(WHILST_YAML REQUIRED IMPORTED_TARGET yaml-cpp>=0.7)
pkg_check_modules(WHILST_UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(WHILST_ZSTD REQUIRED IMPORTED_TARGET libzstd>=1.4)
find_path(WHILST_UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(WHILST_DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)

list(TRANSFORM WHILST_BOOST_COMPONENTS PREPEND Boost:: OUTPUT_VARIABLE WHILST_BOOST_LIBRARIES)
set(WHILST_YAML_LIBRARIES PkgConfig::WHILST_YAML)
set(WHILST_UNICODE_LIBRARIES PkgConfig::WHILST_UTF8PROC)
set(WHILST_COMPRESSION_LIBRARIES PkgConfig::WHILST_ZSTD)
set(WHILST_REGEX_LIBRARIES PkgConfig::WHILST_RE2)

# Puts the static library that lies beside `shared`, if one does, first in `libraries`. With --as-needed, that spares
# every start the loading of the shared one. Hosts do not get it, as it is seldom position independent.
# If none does, it clears WHILST_STATIC_CXX.
function(whilst_prefer_static libraries shared)
    string(REGEX REPLACE "\\.so[.0-9]*$" ".a" static "${shared}")
    if(EXISTS "${static}")
        set(${libraries} $<BUILD_INTERFACE:${static}> ${${libraries}} PARENT_SCOPE)
    else()
        set(WHILST_STATIC_CXX OFF PARENT_SCOPE)
    endif()
endfunction()

if(PROJECT_IS_TOP_LEVEL)
    # Binding the shared C++ runtime takes a third of the program's start. It can be linked in only if no shared
    # library needs it, as Abseil would for a newer RE2. OpenSSL stays shared, so that it gets the system's fixes.
    whilst_sanitized(sanitized)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
        OUTPUT_VARIABLE static_cxx OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT sanitized
        AND EXISTS "${static_cxx}" AND WHILST_RE2_LIBRARIES STREQUAL "re2" AND WHILST_BOOST_COMPONENTS STREQUAL "url")
        set(WHILST_STATIC_CXX ON)
        whilst_prefer_static(WHILST_REGEX_LIBRARIES "${WHILST_RE2_LINK_LIBRARIES}")
    endif()
    get_target_property(boost_url Boost::url LOCATION)
    whilst_prefer_static(WHILST_BOOST_LIBRARIES "${boost_url}")
    whilst_prefer_static(WHILST_YAML_LIBRARIES "${WHILST_YAML_LINK_LIBRARIES}")
    whilst_prefer_static(WHILST_UNICODE_LIBRARIES "${WHILST_UTF8PROC_LINK_LIBRARIES}")
    whilst_prefer_static(WHILST_COMPRESSION_LIBRARIES "${WHILST_ZSTD_LINK_LIBRARIES}")

    find_program(CCACHE_PROGRAM ccache)
    if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
        set(CMAKE_CXX_COMPILER_LAUNCHER
            env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
            ${CCACHE_PROGRAM})
    endif()
endif()
