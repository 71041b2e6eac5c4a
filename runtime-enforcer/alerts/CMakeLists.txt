cordon_library(alerts_service SOURCES alerts_service.cpp PUBLIC cordon::supervise)
