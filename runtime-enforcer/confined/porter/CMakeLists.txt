cordon_library(vm_files
  SOURCES file_server.cpp node_table.cpp open_files.cpp served_tree.cpp
  PUBLIC cordon::sandbox)

cordon_helper(vm-porter SOURCES main.cpp reader.cpp
  LINK cordon::vm_channel cordon::vm_files)

cordon_test(porter SOURCES porter_test.cpp LINK cordon::vm_channel cordon::vm_files)
