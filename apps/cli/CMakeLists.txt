find_package(CLI11 REQUIRED)
pkg_check_modules(MD4C REQUIRED IMPORTED_TARGET GLOBAL md4c)

# Everything but main.cpp is a library, so that the tests can link it.
whilst_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(whilst_cli STATIC ${sources})
whilst_configure(whilst_cli)
whilst_precompile(whilst_cli)
target_compile_definitions(whilst_cli PRIVATE WHILST_VERSION="${PROJECT_VERSION}")
target_link_libraries(whilst_cli PUBLIC whilst::whilst fmt::fmt PRIVATE CLI11::CLI11 OpenSSL::Crypto PkgConfig::MD4C ${WHILST_UNICODE_LIBRARIES})
# The front ends do little in a turn, and a process's memory is mostly the pages of its program.
target_compile_options(whilst_cli PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-Os>)

add_executable(whilst_program main.cpp)
whilst_configure(whilst_program)
set_target_properties(whilst_program PROPERTIES OUTPUT_NAME whilst RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(whilst_program PRIVATE whilst_cli)
target_link_options(whilst_program PRIVATE -Wl,--gc-sections -Wl,--as-needed)
if(WHILST_STATIC_CXX)
    # fmt comes only as a shared library or as headers. Compiling those once costs far less than in every file.
    file(CONFIGURE OUTPUT fmt.cpp CONTENT [[
#include <fmt/format.h>
template std::locale fmt::detail::locale_ref::get<std::locale>() const;
]])
    add_library(whilst_fmt OBJECT ${CMAKE_CURRENT_BINARY_DIR}/fmt.cpp)
    whilst_configure(whilst_fmt)
    target_compile_options(whilst_fmt PRIVATE -fkeep-inline-functions)
    target_link_libraries(whilst_fmt PRIVATE fmt::fmt-header-only)
    target_link_libraries(whilst_program PRIVATE whilst_fmt)
    target_link_options(whilst_program PRIVATE -static-libstdc++ -static-libgcc)
endif()
