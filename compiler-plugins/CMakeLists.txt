add_library(mvee_bundle STATIC bundle/bundle.cc)
set_target_properties(mvee_bundle PROPERTIES POSITION_INDEPENDENT_CODE ON)

find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
function(ask_llvm_config variable)
    execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(answer UNIX_COMMAND "${answer}")
    set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_llvm_config(llvm_bin --bindir)
ask_llvm_config(llvm_include --includedir)
ask_llvm_config(llvm_archives --link-static --libfiles object)
find_package(LibArchive REQUIRED)

# The build tree has the installed tree's shape, so the programs find these files by their own path in both.
set(support_dir ${PROJECT_BINARY_DIR}/lib/mvee)
set(MVEE_SUPPORT_DIR ${support_dir} PARENT_SCOPE)
set(MVEE_LLVM_BIN ${llvm_bin} PARENT_SCOPE)

add_library(llvm_headers INTERFACE)
target_include_directories(llvm_headers SYSTEM INTERFACE ${llvm_include})
# Full debug information for LLVM's templates would double the time to build.
target_compile_options(llvm_headers INTERFACE $<$<CONFIG:RelWithDebInfo>:-g1>)

add_library(passes MODULE
    passes/align_thread_locals.cc passes/mark_object.cc passes/plugin.cc passes/reverse_stack.cc passes/zero_locals.cc)
target_link_libraries(passes PRIVATE llvm_headers)
set_target_properties(passes PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${support_dir})

# LLVM is linked statically: loading its shared library would add a third to the compilation of a small file.
add_library(toolchain_support STATIC support/options.cc support/support.cc)
target_compile_definitions(toolchain_support PUBLIC MVEE_LLVM_BIN="${llvm_bin}")
target_link_libraries(toolchain_support PUBLIC llvm_headers ${llvm_archives} z zstd)
target_link_options(toolchain_support PUBLIC --ld-path=${llvm_bin}/ld.lld LINKER:--gc-sections,--as-needed)

add_library(toolchain_linker STATIC linker/elf.cc linker/kit.cc linker/payload.cc linker/variants.cc)
target_link_libraries(toolchain_linker PUBLIC toolchain_support mvee_bundle LibArchive::LibArchive)

add_executable(mvee-cc driver/main.cc)
target_link_libraries(mvee-cc PRIVATE toolchain_support)
add_custom_command(TARGET mvee-cc POST_BUILD COMMAND ln -sf mvee-cc $<TARGET_FILE_DIR:mvee-cc>/mvee-c++)

add_executable(mvee-ld linker/main.cc linker/make_kit.cc)
set_target_properties(mvee-ld PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${support_dir})
add_executable(mvee-diversify tools/diversify.cc)
add_executable(mvee-inspect tools/inspect.cc)
foreach(program mvee-ld mvee-diversify mvee-inspect)
    target_link_libraries(${program} PRIVATE toolchain_linker)
endforeach()

# Code that runs inside variants, under musl and glibc alike. It uses only what the two have in common.
add_library(variant_code INTERFACE)
target_compile_options(variant_code INTERFACE -O2 -g0 -fPIC -ffunction-sections -fdata-sections -U_FORTIFY_SOURCE)

foreach(name payload_first.ld runtime.symbols)
    configure_file(runtime/${name} ${support_dir}/${name} COPYONLY)
    list(APPEND runtime_files ${support_dir}/${name})
endforeach()
foreach(source bundle.S direction.c guard.c mirror.c spare_note.S)
    cmake_path(GET source STEM name)
    add_library(runtime_${name} OBJECT runtime/${source})
    target_link_libraries(runtime_${name} PRIVATE variant_code)
    # Some of these go into one variant only, where even an empty .text would change the shuffle.
    add_custom_command(OUTPUT ${support_dir}/${name}.o
        COMMAND ${llvm_bin}/llvm-objcopy -R .text $<TARGET_OBJECTS:runtime_${name}> ${support_dir}/${name}.o
        DEPENDS runtime_${name} $<TARGET_OBJECTS:runtime_${name}>)
    list(APPEND runtime_files ${support_dir}/${name}.o)
endforeach()
add_custom_target(variant_runtime ALL DEPENDS ${runtime_files})

install(TARGETS mvee-cc mvee-diversify mvee-inspect DESTINATION bin)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mvee-c++ DESTINATION bin)
install(TARGETS mvee-ld passes DESTINATION lib/mvee)
install(FILES ${runtime_files} DESTINATION lib/mvee)
