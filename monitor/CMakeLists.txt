add_subdirectory(agent)
