cordon_library(private_network SOURCES private_network.cpp PUBLIC cordon::sandbox_network)

cordon_library(world SOURCES world.cpp PUBLIC cordon::site PRIVATE cordon::private_network)
