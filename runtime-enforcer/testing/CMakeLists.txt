cordon_library(site SOURCES site.cpp PUBLIC cordon::testing)
add_dependencies(cordon_site probe)

cordon_library(vm_testing SOURCES prepared_guest.cpp PUBLIC cordon::testing PRIVATE cordon::vm_image)

cordon_add_folders()
