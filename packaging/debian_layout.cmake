# CPack runs this on the staged files. Debian compresses manual pages, and its zsh looks in a folder of its own.
set(share "${CPACK_TEMPORARY_DIRECTORY}/program/usr/share")
if(CPACK_GENERATOR STREQUAL "DEB" AND EXISTS "${share}")
    file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
    execute_process(COMMAND gzip -9n "${share}/man/man1/whilst.1" COMMAND_ERROR_IS_FATAL ANY)
endif()
