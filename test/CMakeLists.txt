find_package(doctest REQUIRED)

whilst_sources(sources support)
add_library(whilst_test_support STATIC ${sources})
whilst_configure(whilst_test_support)
whilst_precompile(whilst_test_support)
target_include_directories(whilst_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/runtime ${PROJECT_SOURCE_DIR}/tools)
# Optimising tests costs far more time than it saves.
target_compile_options(whilst_test_support PUBLIC -O0)
target_link_libraries(whilst_test_support PUBLIC whilst::whilst doctest::doctest fmt::fmt OpenSSL::SSL)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# One program for each folder: `test/jobs` becomes `jobs_test`.
function(whilst_test folder)
    whilst_sources(sources ${folder})
    add_executable(${folder}_test ${sources})
    whilst_configure(${folder}_test)
    if(NOT CMAKE_UNITY_BUILD)
        target_precompile_headers(${folder}_test REUSE_FROM whilst_test_support)
    endif()
    target_link_libraries(${folder}_test PRIVATE whilst_test_support)
    add_test(NAME ${folder} COMMAND ${folder}_test)
    set_tests_properties(${folder} PROPERTIES TIMEOUT 600)
endfunction()

foreach(folder guest store keeper jobs process model agent policy tools)
    whilst_test(${folder})
endforeach()
add_test(NAME sandbox_unprivileged COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/unprivileged.sh $<TARGET_FILE:process_test>
    --test-suite=sandbox)
set_tests_properties(sandbox_unprivileged PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
target_compile_definitions(model_test PRIVATE WHILST_SAMPLE_STREAMS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds")
target_sources(keeper_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/keeper/output_watch.cpp
    ${PROJECT_SOURCE_DIR}/runtime/keeper/recorder.cpp)

if(WHILST_BUILD_CLI)
    whilst_test(cli)
    pkg_check_modules(VTERM REQUIRED IMPORTED_TARGET vterm)
    target_link_libraries(cli_test PRIVATE whilst_cli PkgConfig::VTERM)
    whilst_test(crash)
    target_sources(crash_test PRIVATE cli/program.cpp)
    foreach(test cli_test crash_test)
        target_compile_definitions(${test} PRIVATE WHILST_PROGRAM="$<TARGET_FILE:whilst_program>")
        add_dependencies(${test} whilst_program)
    endforeach()
    # For `./dev check-upgrade`.
    add_library(kill_at_step MODULE EXCLUDE_FROM_ALL upgrade/kill_at_step.cpp)
    whilst_configure(kill_at_step)
endif()
