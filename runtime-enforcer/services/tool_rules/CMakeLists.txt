cordon_library(tool_rules SOURCES tool_rules_service.cpp PUBLIC cordon::control PRIVATE cordon::egress)
