# What `make install` and `make deb` deliver. Every path is relative to the prefix, so an
# installed tree can be moved.
install(TARGETS backtalk RUNTIME DESTINATION bin)
install(FILES ${PROJECT_BINARY_DIR}/backtalk-cc ${PROJECT_BINARY_DIR}/backtalk-c++ DESTINATION bin)
install(DIRECTORY ${RESOURCE_DIR} DESTINATION lib)
install(FILES ../runtime/include/backtalk.h DESTINATION include)

configure_file(backtalk.pc.in backtalk.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/backtalk.pc DESTINATION lib/pkgconfig)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME backtalk)

add_custom_command(
  OUTPUT backtalk.1.gz
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man $<TARGET_FILE:backtalk> > backtalk.1
  COMMAND gzip -9nf backtalk.1
  DEPENDS backtalk make-man backtalk.1.in)
add_custom_target(man ALL DEPENDS backtalk.1.gz)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/backtalk.1.gz DESTINATION share/man/man1)

set(documents share/doc/backtalk)
install(FILES ../LICENSE DESTINATION ${documents} RENAME copyright)
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md ../LICENSE DESTINATION ${documents} OPTIONAL)
install(DIRECTORY ../docs ../examples DESTINATION ${documents} USE_SOURCE_PERMISSIONS)
install(FILES ../bench/README.md DESTINATION ${documents}/bench)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Backtalk project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "coverage-guided fuzzer for stateful network protocols")
set(CPACK_PACKAGE_DESCRIPTION
    "Backtalk runs an unpatched network server in a sandbox, holds mutated\nconversations with it, and reports short ones that reproduce its bugs.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang | gcc, libclang-rt-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, gdb, graphviz")
include(CPack)
