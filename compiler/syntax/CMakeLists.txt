cordon_library(syntax
  SOURCES
    build_ast.cpp
    diagnostics.cpp
    parse.cpp
    source_text.cpp
    string_literal.cpp
    syntax_error.cpp
  PUBLIC cordon::support
  PRIVATE cordon::grammar)
