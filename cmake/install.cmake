# Two components: `program` is what a user of the command needs, and `library` what a host is built with.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/whilst)

foreach(part store runtime keeper)
    set_target_properties(whilst_${part} PROPERTIES EXPORT_NAME ${part})
endforeach()
install(TARGETS whilst whilst_runtime whilst_store EXPORT whilst
    ARCHIVE COMPONENT library
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS whilst_keeper EXPORT whilst RUNTIME DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/whilst COMPONENT library)
install(DIRECTORY store/include/ runtime/include/ tools/include/ TYPE INCLUDE COMPONENT library
    FILES_MATCHING PATTERN "*.hpp")

install(EXPORT whilst NAMESPACE whilst:: FILE whilst-targets.cmake DESTINATION ${package_folder} COMPONENT library)
list(JOIN WHILST_BOOST_COMPONENTS " " boost_components)
configure_package_config_file(cmake/whilst-config.cmake.in package/whilst-config.cmake
    INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
# A program that follows the manual of an earlier 0.x release still builds, so asking for that one finds this.
write_basic_package_version_file(package/whilst-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder} COMPONENT library)

if(WHILST_BUILD_CLI)
    # This records only folders that the loader would not search, such as that of a Boost built by hand.
    set_target_properties(whilst_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS whilst_program RUNTIME COMPONENT program)

    set(data ${CMAKE_INSTALL_DATADIR})
    configure_file(packaging/whilst.1.in whilst.1 @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/whilst.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
    install(FILES packaging/whilst.bash DESTINATION ${data}/bash-completion/completions RENAME whilst COMPONENT program)
    install(FILES packaging/whilst.zsh DESTINATION ${data}/zsh/site-functions RENAME _whilst COMPONENT program)
    install(FILES packaging/whilst.fish DESTINATION ${data}/fish/vendor_completions.d COMPONENT program)
    install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT program)
    install(DIRECTORY docs TYPE DOC COMPONENT program)
endif()
