add_subdirectory(agent)

# Both programs are static, because they start once for every `mvee run`.
add_compile_definitions(FMT_HEADER_ONLY MVEE_VERSION="${PROJECT_VERSION}")
add_compile_options(-gline-tables-only -fPIE -mcx16 -ffunction-sections -fdata-sections -fstack-protector-strong)
set(static_program -static-pie -fuse-ld=lld -Wl,--gc-sections)

function(add_part name)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
    add_library(${name} STATIC ${sources})
endfunction()

add_part(mvee_common base/*.cc syscalls/*.cc report/text.cc)

add_part(mvee_executor executor/*.cc x86_64/executor/*.cc x86_64/executor/*.S)
target_link_libraries(mvee_executor PUBLIC mvee_common mvee_bundle)

add_part(mvee_supervisor supervisor/*.cc x86_64/supervisor/*.cc report/backtrace.cc report/calls.cc report/findings.cc
         report/reporter.cc)
target_link_libraries(mvee_supervisor PUBLIC mvee_common capstone seccomp dw elf z lzma bz2 zstd)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(mvee ${cli_sources})
target_link_libraries(mvee PRIVATE mvee_executor)
target_link_options(mvee PRIVATE ${static_program})

add_executable(mvee-supervisor supervisor/main.cc)
target_link_libraries(mvee-supervisor PRIVATE mvee_supervisor)
target_link_options(mvee-supervisor PRIVATE ${static_program})
set_target_properties(mvee-supervisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mvee)

install(TARGETS mvee)
install(TARGETS mvee-supervisor DESTINATION lib/mvee)
