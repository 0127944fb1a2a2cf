install(FILES man/mvee.1 man/mvee-cc.1 DESTINATION share/man/man1)
install(FILES man/mvee-policy.5 DESTINATION share/man/man5)
install(FILES completions/mvee.bash DESTINATION share/bash-completion/completions RENAME mvee)
install(FILES completions/mvee.zsh DESTINATION share/zsh/vendor-completions RENAME _mvee)
install(DIRECTORY systemd DESTINATION share/mvee)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/mvee)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/mvee RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mvee project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "multi-variant execution monitor")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs differently laid out copies of a program in lockstep, and stops them when they differ.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libstdc++6, libxxhash0, libzstd1")
# Only mvee-cc, diversify and inspect need these.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-19, lld-19, libclang-rt-19-dev, libarchive13, linux-libc-dev")
include(CPack)
