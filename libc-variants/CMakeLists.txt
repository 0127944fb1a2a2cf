set(MVEE_MUSL_TARBALL "" CACHE FILEPATH "musl's release tarball. By default it comes from Debian's source package.")

add_library(heap_core OBJECT heap/heap.c heap/large.c heap/pages.c heap/segment.c)
target_link_libraries(heap_core PUBLIC variant_code)
add_library(mvee_heap STATIC heap/system_malloc.c)
target_link_libraries(mvee_heap PRIVATE heap_core)
set_target_properties(mvee_heap PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${MVEE_SUPPORT_DIR})

set(scripts ${CMAKE_CURRENT_SOURCE_DIR})
set(musl ${CMAKE_CURRENT_BINARY_DIR}/musl)
set(sysroot ${MVEE_SUPPORT_DIR}/musl)

add_custom_command(OUTPUT ${musl}/COPYRIGHT
    COMMAND ${scripts}/unpack-musl ${musl} ${MVEE_MUSL_TARBALL}
    DEPENDS unpack-musl musl.sha256 ${MVEE_MUSL_TARBALL}
    COMMENT "Unpacking musl")

# The overlay is compiled here, with the project's warnings. make-sysroot puts it in place of musl's objects.
set(overlay_sources
    overlay/context/switch.S
    overlay/context/ucontext.c
    overlay/calls/__set_thread_area.c
    overlay/calls/__unmapself.S
    overlay/calls/clone.S
    overlay/calls/direct_call.S
    overlay/calls/restore.S
    overlay/calls/single_threaded.c
    overlay/calls/syscall_cp.S
    overlay/calls/vfork.S
    overlay/__randname.c
    overlay/lite_malloc.c)
add_library(musl_overlay OBJECT ${overlay_sources})
add_library(musl_start OBJECT overlay/start.c)
add_library(musl_dynamic_linker OBJECT overlay/dynamic_linker.c)

add_custom_command(OUTPUT ${musl}/lib/libc.a
    COMMAND ${scripts}/compile-musl ${musl} $<TARGET_FILE:mvee-cc> ${MVEE_LLVM_BIN}
    DEPENDS compile-musl ${musl}/COPYRIGHT passes overlay/include/syscall_arch.h
    COMMENT "Compiling musl")
add_custom_target(musl_source DEPENDS ${musl}/COPYRIGHT)
add_custom_target(musl_objects DEPENDS ${musl}/lib/libc.a)
add_dependencies(musl_objects musl_source)

foreach(target musl_overlay musl_start musl_dynamic_linker)
    add_dependencies(${target} musl_source passes)
    target_link_libraries(${target} PRIVATE variant_code)
    target_compile_definitions(${target} PRIVATE _XOPEN_SOURCE=700)
    target_compile_options(${target} PRIVATE -nostdinc -ffreestanding -fno-stack-protector -Wa,--noexecstack
        $<$<COMPILE_LANGUAGE:C>:-std=c11 -ftrivial-auto-var-init=zero -fpass-plugin=$<TARGET_FILE:passes>>)
    target_include_directories(${target} PRIVATE overlay/include)
    target_include_directories(${target} SYSTEM PRIVATE ${musl}/arch/x86_64 ${musl}/arch/generic
        ${musl}/src/include ${musl}/src/internal ${musl}/obj/include ${musl}/include ${musl})
endforeach()

set(replacements $<TARGET_OBJECTS:musl_overlay> $<TARGET_OBJECTS:heap_core>)
add_custom_command(OUTPUT ${sysroot}/lib/libc.a
    COMMAND ${scripts}/make-sysroot ${musl} ${sysroot} ${MVEE_LLVM_BIN}
        $<TARGET_OBJECTS:musl_start> $<TARGET_OBJECTS:musl_dynamic_linker> ${replacements}
    DEPENDS make-sysroot ${musl}/lib/libc.a ${replacements}
        $<TARGET_OBJECTS:musl_start> $<TARGET_OBJECTS:musl_dynamic_linker>
    COMMAND_EXPAND_LISTS
    COMMENT "Making the musl sysroot")
add_custom_target(musl_sysroot ALL DEPENDS ${sysroot}/lib/libc.a)
add_dependencies(musl_sysroot musl_objects musl_overlay musl_start musl_dynamic_linker heap_core)

install(TARGETS mvee_heap DESTINATION lib/mvee)
install(DIRECTORY ${sysroot} DESTINATION lib/mvee)
