cordon_library(inspect
  SOURCES
    event_stream.cpp
    git_push.cpp
    git_route.cpp
    json_parts.cpp
    mcp_lines.cpp
    mcp_message.cpp
    ruling.cpp
  PUBLIC cordon::protocols
  PRIVATE nlohmann_json::nlohmann_json)

cordon_test(inspect SOURCES git_push_test.cpp mcp_lines_test.cpp LINK cordon::inspect)
