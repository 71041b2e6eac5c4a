cordon_library(site SOURCES site.cpp PUBLIC cordon::testing)
target_compile_options(cordon_site PRIVATE -O0 -U_FORTIFY_SOURCE)
add_dependencies(cordon_site probe)
