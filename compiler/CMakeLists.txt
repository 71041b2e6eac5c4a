add_subdirectory(policy)
