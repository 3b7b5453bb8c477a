add_executable(whilst_server main.cpp)
whilst_configure(whilst_server)
target_link_libraries(whilst_server PRIVATE whilst::whilst fmt::fmt OpenSSL::Crypto)
