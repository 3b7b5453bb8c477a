add_custom_target(whilst_fuzzers)
# A fuzzer may have its own copy of one of the store's files, which a unity object would bring a second time.
set_target_properties(whilst_store PROPERTIES UNITY_BUILD OFF)

# Builds HARNESS.cpp, which defines `fuzz`, into HARNESS_fuzzer, or into one fuzzer for each of NAMES. To keep the build
# short, only SOURCES are instrumented; they are globs under runtime/, without `.cpp`. `./dev fuzz` finds the fuzzers,
# and gives each seeds/NAME and NAME.dict if they exist.
function(whilst_fuzzer harness)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "" "NAMES;SOURCES")
    if(NOT given_NAMES)
        set(given_NAMES ${harness})
    endif()
    set(runtime ${PROJECT_SOURCE_DIR}/runtime)
    list(TRANSFORM given_SOURCES REPLACE ".+" "${runtime}/\\0.cpp")
    file(GLOB sources CONFIGURE_DEPENDS ${given_SOURCES})

    set(library whilst_fuzzed_${harness})
    add_library(${library} STATIC ${sources} ${harness}.cpp)
    whilst_configure(${library})
    set_target_properties(${library} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
    target_include_directories(${library} PRIVATE ${runtime}/include)
    target_compile_definitions(${library} PRIVATE _GLIBCXX_ASSERTIONS)
    target_compile_options(${library} PRIVATE
        -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
    target_link_options(${library} PUBLIC -fsanitize=fuzzer,address,undefined)
    target_link_libraries(${library} PRIVATE whilst_store fmt::fmt OpenSSL::Crypto ${WHILST_REGEX_LIBRARIES})

    foreach(name IN LISTS given_NAMES)
        add_executable(${name}_fuzzer fuzzer.cpp)
        whilst_configure(${name}_fuzzer)
        target_compile_definitions(${name}_fuzzer PRIVATE WHILST_FUZZER_NAME="${name}")
        target_link_libraries(${name}_fuzzer PRIVATE ${library})
        add_dependencies(whilst_fuzzers ${name}_fuzzer)
    endforeach()
endfunction()

whilst_fuzzer(stream NAMES chat anthropic responses SOURCES
    model/*/* model/call_ids model/thoughts model/wire* model/overflow model/failure
    model/cost model/prompt_cache model/message_cache model/pictures model/reply_* model/retry_policy
    net/base64 net/headers net/sse_parser)
whilst_fuzzer(shell SOURCES policy/shell/*)
whilst_fuzzer(glob SOURCES policy/rules/glob policy/rules/loose_match policy/rules/rule_patterns
    policy/rules/tool_matching policy/claude_code/tool_names policy/shell/*)
whilst_fuzzer(keeper SOURCES process/protocol linux/descriptors
    ../store/upgrade/old_entries ../store/base/files ../store/base/ids ../store/records/job)
whilst_fuzzer(rpc SOURCES rpc/json_rpc ../tools/mcp/tool_list async/* model/failure model/overflow model/retry_policy
    model/thoughts model/reply_* model/wire_parts net/headers net/sse_parser policy/rules/tool_matching
    policy/rules/rule_patterns policy/rules/glob policy/rules/loose_match policy/claude_code/tool_names policy/shell/*)
