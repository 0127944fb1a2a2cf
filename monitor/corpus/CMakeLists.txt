add_part(mvee_corpus *.cc)
target_link_libraries(mvee_corpus PUBLIC mvee_common elf pugixml)

add_executable(mvee-corpus main.cc)
target_link_libraries(mvee-corpus PRIVATE mvee_corpus)
set_target_properties(mvee-corpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mvee)
install(TARGETS mvee-corpus DESTINATION lib/mvee)

# Has coverage and sanitizers in the parser when MVEE_SANITIZE is on.
add_executable(fuzz_manifest ${PROJECT_SOURCE_DIR}/testsuite/corpus/fuzz_manifest.cc)
target_link_libraries(fuzz_manifest PRIVATE mvee_corpus)
target_link_options(fuzz_manifest PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzz_manifest PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testsuite)
