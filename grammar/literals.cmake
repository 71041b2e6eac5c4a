# Run after each generation: lists the grammar's keywords and signs for the lexer, sorted, and makes
# sure that the parser never asks its automaton, which is loaded only to explain an error.

file(READ "${FOLDER}/CordonParser.cpp" parser)
if(parser MATCHES "adaptivePredict")
  message(FATAL_ERROR "A decision in Cordon.g4 needs more than one token of lookahead.")
endif()

file(READ "${FOLDER}/Cordon.tokens" tokens)
# A semicolon would split CMake's list, so until the end the sign before it in ASCII stands in.
string(REPLACE "';'" "':;'" tokens "${tokens}")
string(REPLACE ";" "~" tokens "${tokens}")
string(REGEX MATCHALL "'[^'\\\\\n]+'=[0-9]+" literals "${tokens}")
list(TRANSFORM literals REPLACE "'(.+)'=(.+)" "Literal{\"\\1\", \\2},")
list(SORT literals)
list(JOIN literals "\n" text)
string(REPLACE ":~" ";" text "${text}")
file(WRITE "${FOLDER}/literals.inc" "${text}\n")
