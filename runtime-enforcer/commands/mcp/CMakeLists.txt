cordon_library(mcp
  SOURCES file_tools.cpp id_finder.cpp run_tool.cpp server.cpp tasks.cpp tool_call.cpp tool_text.cpp
          toolbox.cpp
  PUBLIC cordon::calls cordon::files
  PRIVATE cordon::overlay nlohmann_json::nlohmann_json)

cordon_test(mcp END_TO_END SOURCES mcp_run_test.cpp LINK cordon::site cordon::vm_testing nlohmann_json::nlohmann_json)
