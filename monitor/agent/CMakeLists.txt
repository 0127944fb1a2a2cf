# The agent shares its registers with the program, so it uses no vector register, no TLS and no C library.
file(GLOB sources CONFIGURE_DEPENDS *.cc ../x86_64/agent/*.cc ../x86_64/agent/*.S ../syscalls/table.cc ../syscalls/shapes.cc)
add_executable(mvee-agent ${sources})
target_compile_options(mvee-agent PRIVATE
    -fPIE -mno-sse -mno-mmx -fvisibility=hidden -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE
    $<$<COMPILE_LANGUAGE:CXX>:-O2 -flto -fno-exceptions -fno-rtti -fno-threadsafe-statics -Werror=global-constructors>)
target_link_options(mvee-agent PRIVATE -static-pie -nostdlib -flto -fno-sanitize=all -fuse-ld=lld -Wl,-z,norelro)
set_target_properties(mvee-agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mvee)
install(TARGETS mvee-agent DESTINATION lib/mvee)
