#include "grammar/deferred_start.h"

#include <span>

namespace cordon_grammar {

using Initialiser = void (*)();

// The linker marks both ends of each section that CMakeLists.txt renames. From ANTLR 4.10 on, the
// parser loads its own tables, so the second section may be absent.
extern const Initialiser kRuntimeBegin[] __asm__("__start_antlr_runtime_init");
extern const Initialiser kRuntimeEnd[] __asm__("__stop_antlr_runtime_init");
[[gnu::weak]] extern const Initialiser kTablesBegin[] __asm__("__start_antlr_tables_init");
[[gnu::weak]] extern const Initialiser kTablesEnd[] __asm__("__stop_antlr_tables_init");

namespace {

bool RunAll(const Initialiser* begin, const Initialiser* end) {
  for (const Initialiser initialiser : std::span(begin, end)) initialiser();
  return true;
}

}  // namespace

void StartRuntime() {
  [[maybe_unused]] static const bool kDone = RunAll(kRuntimeBegin, kRuntimeEnd);
}

void LoadParserTables() {
  StartRuntime();
  [[maybe_unused]] static const bool kDone = RunAll(kTablesBegin, kTablesEnd);
}

}  // namespace cordon_grammar
