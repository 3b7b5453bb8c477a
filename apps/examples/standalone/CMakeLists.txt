find_path(STANDALONE_ASIO_INCLUDE_DIR asio.hpp)
if(NOT STANDALONE_ASIO_INCLUDE_DIR)
    message(STATUS "Standalone Asio was not found, so its example is left out")
    return()
endif()

add_executable(whilst_standalone main.cpp assistant.cpp)
whilst_configure(whilst_standalone)
# The two Asios must never meet in one translation unit.
set_target_properties(whilst_standalone PROPERTIES UNITY_BUILD OFF)
target_include_directories(whilst_standalone SYSTEM PRIVATE ${STANDALONE_ASIO_INCLUDE_DIR})
target_link_libraries(whilst_standalone PRIVATE whilst::whilst)
