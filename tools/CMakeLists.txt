whilst_sources(sources .)
add_library(whilst STATIC ${sources})
add_library(whilst::whilst ALIAS whilst)
whilst_configure_library(whilst)
whilst_precompile(whilst)
target_compile_definitions(whilst PRIVATE WHILST_VERSION="${PROJECT_VERSION}")
target_link_libraries(whilst
    PUBLIC whilst_runtime
    PRIVATE fmt::fmt ${WHILST_REGEX_LIBRARIES} ${WHILST_YAML_LIBRARIES} ${WHILST_UNICODE_LIBRARIES}
        ${WHILST_COMPRESSION_LIBRARIES} OpenSSL::Crypto)
target_include_directories(whilst SYSTEM PRIVATE ${WHILST_DTL_INCLUDE_DIR})
