add_subdirectory(agent)

# Both programs are static, because they start once for every `mvee run`.
add_compile_definitions(FMT_HEADER_ONLY MVEE_VERSION="${PROJECT_VERSION}")
add_compile_options(-gline-tables-only -fPIE -mcx16 -ffunction-sections -fdata-sections -fstack-protector-strong)
set(static_program -static-pie -fuse-ld=lld -Wl,--gc-sections)

option(MVEE_SANITIZE "Build the monitor with ASan, UBSan and coverage for fuzzing" OFF)
if(MVEE_SANITIZE)
    add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -O1)
    set(static_program "")
endif()

function(add_part name)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
    add_library(${name} STATIC ${sources})
endfunction()

add_part(mvee_common base/*.cc syscalls/*.cc log/*.cc report/text.cc)
target_link_libraries(mvee_common PUBLIC zstd xxhash $<$<BOOL:${MVEE_SANITIZE}>:-fsanitize=address,undefined>)

add_subdirectory(../policy ../policy)

add_part(mvee_executor executor/*.cc keeper/*.cc x86_64/executor/*.cc x86_64/executor/*.S)
target_link_libraries(mvee_executor PUBLIC mvee_policy mvee_bundle)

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

file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cc)
add_executable(mvee-tools ${tool_sources})
target_link_libraries(mvee-tools PRIVATE mvee_policy)
set_target_properties(mvee-tools PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mvee)

install(TARGETS mvee)
install(TARGETS mvee-supervisor mvee-tools DESTINATION lib/mvee)
