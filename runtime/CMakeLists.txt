# What the library and the keeper both contain.
set(common process/protocol.cpp jobs/queue/admission.cpp executors/slurm/cluster_files.cpp
    linux/descriptors.cpp linux/native_file_system.cpp linux/processes.cpp)
add_library(whilst_common OBJECT ${common})
whilst_configure_library(whilst_common)
target_link_libraries(whilst_common PRIVATE whilst_store)

add_subdirectory(executors/keeper)

whilst_sources(sources .)
list(JOIN common "|" in_common)
list(FILTER sources EXCLUDE REGEX "/runtime/(.*/keeper/|(./)?(${in_common}))")
add_library(whilst_runtime STATIC ${sources} $<TARGET_OBJECTS:whilst_common>)
whilst_configure_library(whilst_runtime)
whilst_precompile(whilst_runtime)
target_compile_definitions(whilst_runtime PRIVATE WHILST_VERSION="${PROJECT_VERSION}")
target_link_libraries(whilst_runtime
    PUBLIC whilst_store
    PRIVATE ${WHILST_BOOST_LIBRARIES} OpenSSL::SSL fmt::fmt ${WHILST_REGEX_LIBRARIES})
# Beast and Asio's TLS are slow to compile, so they stay out of the files that change often.
set_source_files_properties(net/http_connection.cpp net/transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Process v2 defines functions in its headers, so it too has a file to itself.
set_source_files_properties(process/launcher_client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Only a host that uses the bridge links it.
set_source_files_properties(linux/bridge.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set(keeper_image ${CMAKE_CURRENT_BINARY_DIR}/keeper_image.cpp)
add_custom_command(OUTPUT ${keeper_image}
    COMMAND ${CMAKE_COMMAND} -DKEEPER=$<TARGET_FILE:whilst_keeper> -DOUTPUT=${keeper_image}
        -DTEMPLATE=${CMAKE_CURRENT_SOURCE_DIR}/process/keeper_image.cpp.in
        -P ${PROJECT_SOURCE_DIR}/cmake/embed_keeper.cmake
    DEPENDS whilst_keeper process/keeper_image.cpp.in
    VERBATIM)
target_sources(whilst_runtime PRIVATE ${keeper_image})
# Link-time optimisation cannot see the symbols that its assembly defines.
set_source_files_properties(${keeper_image} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -fno-lto)
