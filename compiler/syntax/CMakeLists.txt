cordon_library(syntax
  SOURCES
    build_ast.cpp
    diagnostics.cpp
    lexer.cpp
    parse.cpp
    source_text.cpp
    string_literal.cpp
    syntax_error.cpp
    token_stream.cpp
  PUBLIC cordon::support
  PRIVATE cordon::grammar)

cordon_test(syntax
  SOURCES lexer_test.cpp saved_files_test.cpp
  LINK cordon::check cordon::syntax)
