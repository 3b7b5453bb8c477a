# The keeper program is made of the folders named keeper/.
whilst_sources(sources ${PROJECT_SOURCE_DIR}/runtime)
list(FILTER sources INCLUDE REGEX "/runtime/.*/keeper/")
add_executable(whilst_keeper ${sources} $<TARGET_OBJECTS:whilst_common>)
whilst_configure(whilst_keeper)
set_target_properties(whilst_keeper PROPERTIES OUTPUT_NAME whilst-keeper
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/runtime/keeper)
target_include_directories(whilst_keeper PRIVATE ../../include)
target_link_libraries(whilst_keeper PRIVATE whilst_store)
# A keeper's time goes in system calls, and each run copies the whole program into memory.
target_compile_options(whilst_keeper PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-Os>)
# A static program has few mappings, which makes each fork quick and each keeper small. ASan cannot link statically.
whilst_sanitized(sanitized)
if(WHILST_STATIC_KEEPER AND NOT sanitized)
    target_link_options(whilst_keeper PRIVATE -static -s -Wl,--gc-sections)
endif()
