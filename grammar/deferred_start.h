// ANTLR's runtime and the generated parser have some 130 static initialisers. The build moves them
// out of the program's start, and these run them on first use.
#pragma once

namespace cordon_grammar {

// Before any object of ANTLR is made.
void StartRuntime();

// Before a parser is asked for its vocabulary or for what it expected. Parsing needs neither.
void LoadParserTables();

}  // namespace cordon_grammar
