cordon_library(site SOURCES site.cpp PUBLIC cordon::testing)
add_dependencies(cordon_site probe)
