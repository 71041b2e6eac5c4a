# Generates the lexer and the parser. Nothing generated is kept in the repository, because generated
# code works only with a runtime that reads the same serialised form.

include(generator.cmake)

set(out "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${out}/CordonLexer.cpp" "${out}/CordonLexer.h"
         "${out}/CordonParser.cpp" "${out}/CordonParser.h"
  COMMAND ${antlr_generator} -Dlanguage=Cpp -Werror -no-listener -no-visitor -package cordon_grammar
          -o "${out}" Cordon.g4
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS Cordon.g4
  COMMENT "Generating the parser")

cordon_library(grammar
  SOURCES "${out}/CordonLexer.cpp" "${out}/CordonParser.cpp"
  PUBLIC "${CORDON_ANTLR_RUNTIME}" Threads::Threads)
target_include_directories(cordon_grammar SYSTEM PUBLIC "${CORDON_ANTLR_INCLUDE}" "${out}")
# Older generators put u8"" literals into std::string.
set_source_files_properties("${out}/CordonLexer.cpp" "${out}/CordonParser.cpp"
                            PROPERTIES COMPILE_OPTIONS "-fno-char8_t;-w")
