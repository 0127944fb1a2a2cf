cmake_minimum_required(VERSION 3.25)
project(mvee VERSION 0.1.0 LANGUAGES C CXX ASM)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
add_compile_options(-Wall -Wextra -Werror)
include_directories(${PROJECT_SOURCE_DIR})

add_subdirectory(compiler-plugins)
add_subdirectory(libc-variants)
add_subdirectory(monitor)

option(MVEE_TESTS "Build the programs that the tests run" ON)
if(MVEE_TESTS)
    add_subdirectory(testsuite)
endif()

add_subdirectory(packaging)
