add_subdirectory(journal)
add_subdirectory(signing)
add_subdirectory(store)
add_subdirectory(review)
