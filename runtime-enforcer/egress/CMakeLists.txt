cordon_library(egress SOURCES egress_service.cpp PUBLIC cordon::supervise)
