cordon_library(operator_config SOURCES config.cpp PUBLIC cordon::support PRIVATE nlohmann_json::nlohmann_json)
