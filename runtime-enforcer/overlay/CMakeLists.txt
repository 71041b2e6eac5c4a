cordon_library(overlay SOURCES overlay_service.cpp PUBLIC cordon::supervise)
