# Never built: it gives clang-tidy and editors the flags of the C sources.
file(GLOB_RECURSE service_sources CONFIGURE_DEPENDS services/*.c)
add_library(cluster_service_flags OBJECT EXCLUDE_FROM_ALL ${service_sources})
target_compile_definitions(cluster_service_flags PRIVATE _GNU_SOURCE)

# The cluster needs Go, and nothing else in the project does. scripts/get-go finds one or puts one in the build tree.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/get-go --find ${PROJECT_BINARY_DIR}
    OUTPUT_VARIABLE go OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE go_missing ERROR_QUIET)
if(go_missing)
    message(STATUS "No suitable Go: building without `mvee cluster`. To add it, run scripts/get-go and configure again.")
    return()
endif()

set(program ${MVEE_SUPPORT_DIR}/mvee-cluster)
file(GLOB_RECURSE go_sources CONFIGURE_DEPENDS *.go)
list(FILTER go_sources EXCLUDE REGEX "_test\\.go$")
add_custom_command(OUTPUT ${program}
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 ${go} build -o ${program} ./cmd/mvee-cluster
    COMMAND ${CMAKE_COMMAND} -E touch ${program}
    DEPENDS ${go_sources} go.mod go.sum
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Building mvee-cluster")

file(GLOB_RECURSE service_headers CONFIGURE_DEPENDS services/*.h)
function(add_service output)
    list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/services/ OUTPUT_VARIABLE sources)
    cmake_path(GET output PARENT_PATH folder)
    add_custom_command(OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
        COMMAND mvee-cc -std=gnu23 -O2 -Wall -Wextra -Werror ${sources} -o ${output}
        DEPENDS ${sources} ${service_headers} mvee-cc mvee-ld passes mvee_heap variant_runtime musl_sysroot
            ${MVEE_SUPPORT_DIR}/musl/lib/libc.a
        COMMENT "Building ${output} with mvee-cc")
endfunction()

# Each folder with a main.c is a service.
file(GLOB mains CONFIGURE_DEPENDS services/*/main.c)
foreach(main ${mains})
    cmake_path(GET main PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    file(GLOB ${name}_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/services ${folder}/*.c)
    add_service(${MVEE_SUPPORT_DIR}/services/${name} mvee_service.c ${${name}_sources})
    list(APPEND services ${MVEE_SUPPORT_DIR}/services/${name})
endforeach()

set(vulnerable ${MVEE_SUPPORT_DIR}/test-services/vulnerable)
list(REMOVE_ITEM kv_sources kv/main.c)
add_service(${vulnerable} mvee_service.c ${kv_sources} test/vulnerable.c)
add_custom_target(cluster ALL DEPENDS ${program} ${services} ${vulnerable})

install(PROGRAMS ${program} DESTINATION lib/mvee)
install(PROGRAMS ${services} DESTINATION lib/mvee/services)
install(FILES services/mvee_service.h services/mvee_service.c services/bytes.h DESTINATION share/mvee/service)
