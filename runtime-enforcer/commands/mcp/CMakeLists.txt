cordon_library(mcp
  SOURCES id_finder.cpp run_tool.cpp server.cpp tool_call.cpp
  PUBLIC cordon::calls
  PRIVATE cordon::overlay nlohmann_json::nlohmann_json)

cordon_test(mcp END_TO_END SOURCES mcp_run_test.cpp LINK cordon::site nlohmann_json::nlohmann_json)
