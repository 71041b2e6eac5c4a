# Generates the lexer and the parser. Nothing generated is kept in the repository, because generated
# code works only with a runtime that reads the same serialised form.

include(generator.cmake)

set(out "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${out}/CordonLexer.cpp" "${out}/CordonLexer.h"
         "${out}/CordonParser.cpp" "${out}/CordonParser.h" "${out}/literals.inc"
  COMMAND ${antlr_generator} -Dlanguage=Cpp -Werror -no-listener -no-visitor -package cordon_grammar
          -o "${out}" Cordon.g4
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${out}" -P literals.cmake
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS Cordon.g4 literals.cmake
  COMMENT "Generating the parser")

# A copy of the runtime whose initialisers wait for deferred_start.cpp. Those of XPath, which we
# never use, would build a second lexer's automaton, so they are dropped.
# The objcopy is GNU's even with Clang. LLVM's leaves the type of a renamed section as it was, and
# mold then takes that section for the program's own list of initialisers.
set(as_data "alloc,load,data,contents")
set(runtime "${CMAKE_CURRENT_BINARY_DIR}/libantlr4-deferred.a")
execute_process(COMMAND "${CMAKE_AR}" t "${CORDON_ANTLR_RUNTIME}" OUTPUT_VARIABLE members
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "XPathLexer\\.[^\n]*" xpath_lexer "${members}")
add_custom_command(
  OUTPUT "${runtime}"
  COMMAND "${CORDON_GNU_OBJCOPY}" --rename-section .init_array=antlr_runtime_init,${as_data}
          "${CORDON_ANTLR_RUNTIME}" "${runtime}"
  COMMAND "${CMAKE_AR}" x "${runtime}" "${xpath_lexer}"
  COMMAND "${CORDON_GNU_OBJCOPY}" --remove-section antlr_runtime_init "${xpath_lexer}"
  COMMAND "${CMAKE_AR}" rs "${runtime}" "${xpath_lexer}"
  DEPENDS "${CORDON_ANTLR_RUNTIME}"
  COMMENT "Deferring the initialisers of ANTLR's runtime")

# Only the test of compiler/syntax/lexer.cpp draws the generated lexer out of this archive.
cordon_library(grammar
  SOURCES "${out}/CordonLexer.cpp" "${out}/CordonParser.cpp" deferred_start.cpp "${runtime}"
  PUBLIC "${runtime}" Threads::Threads)
add_custom_command(TARGET cordon_grammar POST_BUILD
  COMMAND "${CORDON_GNU_OBJCOPY}" --rename-section .init_array=antlr_tables_init,${as_data}
          "$<TARGET_FILE:cordon_grammar>")
target_include_directories(cordon_grammar SYSTEM PUBLIC "${CORDON_ANTLR_INCLUDE}" "${out}")
# Older generators put u8"" literals into std::string.
set_source_files_properties("${out}/CordonLexer.cpp" "${out}/CordonParser.cpp"
                            PROPERTIES COMPILE_OPTIONS "-fno-char8_t;-w")
