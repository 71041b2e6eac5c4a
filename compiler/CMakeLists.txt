add_subdirectory(policy)
add_subdirectory(syntax)
add_subdirectory(check)
