# Run with -P: writes OUTPUT from TEMPLATE, for the program at KEEPER.
file(SHA256 ${KEEPER} DIGEST)
configure_file(${TEMPLATE} ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
