whilst_sources(sources .)
add_executable(whilst_bench ${sources})
whilst_configure(whilst_bench)
whilst_precompile(whilst_bench)
find_package(Threads REQUIRED)
target_link_libraries(whilst_bench PRIVATE whilst_cli Threads::Threads)
target_compile_definitions(whilst_bench PRIVATE WHILST_PROGRAM="$<TARGET_FILE:whilst_program>"
    WHILST_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(whilst_bench whilst_program)
