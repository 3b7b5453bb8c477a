find_package(CLI11 REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)

# Everything but main() is a library, so that the tests can link it.
whilst_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(whilst_cli STATIC ${sources})
whilst_configure(whilst_cli)
whilst_precompile(whilst_cli)
target_include_directories(whilst_cli PUBLIC .)
target_compile_definitions(whilst_cli PRIVATE WHILST_VERSION="${PROJECT_VERSION}")
target_link_libraries(whilst_cli PUBLIC whilst::whilst fmt::fmt PRIVATE CLI11::CLI11 OpenSSL::Crypto PkgConfig::LIBEDIT)

add_executable(whilst_program main.cpp)
whilst_configure(whilst_program)
set_target_properties(whilst_program PROPERTIES OUTPUT_NAME whilst RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(whilst_program PRIVATE whilst_cli)
target_link_options(whilst_program PRIVATE -Wl,--gc-sections -Wl,--as-needed)
