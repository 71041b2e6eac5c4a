cordon_library(saved_files
  SOURCES
    archive.cpp
    content.cpp
    layers.cpp
    pause.cpp
    private_folders.cpp
    tree.cpp
    walk.cpp
    write.cpp
  PUBLIC cordon::sandbox
  PRIVATE cordon::journal cordon::store)

cordon_test(saved_files SOURCES saved_files_test.cpp LINK cordon::saved_files)
