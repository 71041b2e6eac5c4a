cordon_library(limits SOURCES limits_service.cpp PUBLIC cordon::supervise)
