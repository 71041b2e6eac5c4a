cordon_library(private_network SOURCES private_network.cpp PUBLIC cordon::egress)

cordon_library(world SOURCES world.cpp PUBLIC cordon::site PRIVATE cordon::private_network)
