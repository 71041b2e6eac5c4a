cordon_library(lsp
  SOURCES
    completion.cpp
    cursor.cpp
    definition.cpp
    document.cpp
    glossary.cpp
    hover.cpp
    server.cpp
    transport.cpp
  PUBLIC cordon::support
  PRIVATE cordon::check cordon::format cordon::syntax nlohmann_json::nlohmann_json)

cordon_test(lsp END_TO_END
  SOURCES editors_test.cpp server_test.cpp
  LINK cordon::check cordon::lsp cordon::syntax nlohmann_json::nlohmann_json)
