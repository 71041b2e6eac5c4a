cordon_library(vm_testing SOURCES prepared_guest.cpp PUBLIC cordon::testing PRIVATE cordon::vm_image)
