cordon_library(site SOURCES site.cpp PUBLIC cordon::testing)
add_dependencies(cordon_site probe)

cordon_library(vm_testing SOURCES prepared_guest.cpp PUBLIC cordon::testing PRIVATE cordon::vm_image)

cordon_library(serve_testing SOURCES serve_client.cpp PUBLIC cordon::site nlohmann_json::nlohmann_json)

cordon_add_folders()
