file(READ default.toml default_policy)
file(CONFIGURE OUTPUT default_policy.inc CONTENT "R\"toml(@default_policy@)toml\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS default.toml)

add_library(mvee_policy STATIC policy.cc)
target_include_directories(mvee_policy PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mvee_policy PUBLIC mvee_common)

file(GLOB policies CONFIGURE_DEPENDS default.toml servers/*.toml)
foreach(policy ${policies})
    cmake_path(GET policy FILENAME name)
    configure_file(${policy} ${PROJECT_BINARY_DIR}/share/mvee/policies/${name} COPYONLY)
endforeach()
install(FILES ${policies} DESTINATION share/mvee/policies)
