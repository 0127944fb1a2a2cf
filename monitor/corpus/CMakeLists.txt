add_part(mvee_corpus *.cc)
target_link_libraries(mvee_corpus PUBLIC mvee_common elf pugixml)

add_executable(mvee-corpus main.cc)
target_link_libraries(mvee-corpus PRIVATE mvee_corpus)
set_target_properties(mvee-corpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mvee)
install(TARGETS mvee-corpus DESTINATION lib/mvee)

add_executable(fuzz-manifest EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/testsuite/corpus/fuzz_manifest.cc manifest.cc)
target_compile_options(fuzz-manifest PRIVATE -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzz-manifest PRIVATE -fsanitize=fuzzer,address,undefined)
