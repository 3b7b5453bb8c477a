# The compiler settings that every target of ours shares. None reaches a program that links the library.
function(whilst_configure target)
    target_compile_features(${target} PUBLIC cxx_std_20)
    set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
    # Designated initialisers leave members out on purpose.
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wpedantic -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        # GCC reports these wrongly inside Asio's frame allocator and std::string, once they are inlined.
        target_compile_options(${target} PRIVATE -Wno-mismatched-new-delete -Wno-restrict -Wno-maybe-uninitialized)
        if(CMAKE_UNITY_BUILD)
            # A unity build includes each source, so GCC takes its private types for ones declared in a header.
            target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
        endif()
    endif()
    if(WHILST_WARNINGS_AS_ERRORS)
        target_compile_options(${target} PRIVATE -Werror)
    endif()
    if(WHILST_SANITIZE)
        target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
        target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
        target_link_options(${target} PUBLIC -fsanitize=address,undefined)
    endif()
endfunction()

# A library that hosts link, perhaps into a shared library of their own.
function(whilst_configure_library target)
    whilst_configure(${target})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    # Without this, GCC inlines far less in position-independent code.
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
endfunction()

# Sets `variable` to whether a sanitizer is on in this folder, by our option or by a parent project's flags.
function(whilst_sanitized variable)
    set(flags ${CMAKE_CXX_FLAGS} ${CMAKE_EXE_LINKER_FLAGS})
    foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
        string(TOUPPER ${configuration} configuration)
        list(APPEND flags ${CMAKE_CXX_FLAGS_${configuration}} ${CMAKE_EXE_LINKER_FLAGS_${configuration}})
    endforeach()
    foreach(property COMPILE_OPTIONS LINK_OPTIONS)
        get_directory_property(options ${property})
        list(APPEND flags ${options})
    endforeach()
    if(WHILST_SANITIZE OR flags MATCHES "-fsanitize=")
        set(${variable} ON PARENT_SCOPE)
    else()
        set(${variable} OFF PARENT_SCOPE)
    endif()
endfunction()

# Sets `variable` to the source files in the given folders.
function(whilst_sources variable)
    list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
    set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Parses Asio and Boost.JSON once for a target. A unity build already shares that work.
function(whilst_precompile target)
    if(NOT CMAKE_UNITY_BUILD)
        target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)
    endif()
endfunction()
