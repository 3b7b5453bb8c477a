# CPack's settings: one tarball of everything, and a .deb for each component.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_VENDOR "whilst maintainers")
set(CPACK_PACKAGE_CONTACT "whilst maintainers")
set(CPACK_PACKAGE_FILE_NAME whilst-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME whilst)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS "bash, ca-certificates")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION
    "A command-line agent whose slow commands become background jobs.\nEach result reaches the model exactly once.")

set(boost ${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR})
list(TRANSFORM WHILST_BOOST_COMPONENTS REPLACE ".+" "libboost-\\0${boost}-dev" OUTPUT_VARIABLE needed)
list(APPEND needed libboost${boost}-dev libssl-dev libfmt-dev libre2-dev libyaml-cpp-dev libutf8proc-dev
    libzstd-dev pkg-config bash ca-certificates)
list(JOIN needed ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libwhilst-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The headers, static libraries and CMake package, for C++20 and Asio.")

include(CPack)
