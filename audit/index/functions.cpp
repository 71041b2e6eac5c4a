#include "audit/index/functions.h"

#include <unistd.h>

#include <cstdio>
#include <memory>
#include <span>
#include <utility>

#include <sqlite3.h>

#include "audit/index/line_cursor.h"
#include "audit/index/rows.h"

namespace cordon::audit {
namespace {

using Arguments = sqlite3_value**;
using Function = std::function<void(sqlite3_context*, Arguments)>;

constexpr int kStepsPerTick = 100'000;

void Define(Database& database, const char* name, int arguments, Function function) {
  if (database.failed()) return;
  database.Note(::sqlite3_create_function_v2(
      database.handle(), name, arguments, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
      new Function(std::move(function)),
      [](sqlite3_context* context, int, Arguments values) {
        (*static_cast<Function*>(::sqlite3_user_data(context)))(context, values);
      },
      nullptr, nullptr, [](void* held) { delete static_cast<Function*>(held); }));
}

std::string_view TextOf(sqlite3_value* value) {
  const auto* const text = reinterpret_cast<const char*>(::sqlite3_value_text(value));
  if (text == nullptr) return "";
  return {text, static_cast<size_t>(::sqlite3_value_bytes(value))};
}

// Empty text is NULL.
void Return(sqlite3_context* context, std::string_view text) {
  if (text.empty()) return;
  ::sqlite3_result_text(context, text.data(), static_cast<int>(text.size()), SQLITE_TRANSIENT);
}

}  // namespace

void DefineFunctions(Database& database, const StorePaths& store) {
  Define(database, "rfc3339", 1, [](sqlite3_context* context, Arguments values) {
    Return(context, FormatMicroseconds(::sqlite3_value_int64(values[0])));
  });
  Define(database, "host_of", 2, [](sqlite3_context* context, Arguments values) {
    Return(context, HostOf(TextOf(values[0]), TextOf(values[1])));
  });
  const auto journal = std::make_shared<LineCursor>();
  // Reads the line at a date, run and offset. Empty if it cannot be read.
  const auto read = [store, journal](Arguments values) -> std::string_view {
    const std::string date(TextOf(values[0]));
    const std::string run(TextOf(values[1]));
    if (date.find_first_not_of("0123456789-") != std::string::npos || !IsHex(run) ||
        llvm::errorToBool(journal->Open(store.Run(date, run).Journal()))) {
      return "";
    }
    const auto line = ToOptional(journal->At(::sqlite3_value_int64(values[2])));
    return line && *line ? **line : "";
  };
  Define(database, "journal_line", 3,
         [read](sqlite3_context* context, Arguments values) { Return(context, read(values)); });
  Define(database, "event_line", 4, [read](sqlite3_context* context, Arguments values) {
    const std::string_view line = read(values);
    if (LineChecksum(line) == ::sqlite3_value_int64(values[3])) return Return(context, line);
    const std::string problem = "the journal of run " + std::string(TextOf(values[1])) +
                                " changed after it was indexed; see 'cordon audit verify'";
    ::sqlite3_result_error(context, problem.c_str(), -1);
  });
}

void DefinePredicate(Database& database, const char* name,
                     std::function<bool(std::string_view)> test) {
  Define(database, name, 1, [test = std::move(test)](sqlite3_context* context, Arguments values) {
    ::sqlite3_result_int(context, test(TextOf(values[0])) ? 1 : 0);
  });
}

Waiting::Waiting(Database& database, std::string label)
    : database_(&database), label_(std::move(label)), start_(std::chrono::steady_clock::now()) {
  if (::isatty(STDERR_FILENO) != 1) return;
  const auto tick = [](void* self) {
    static_cast<Waiting*>(self)->Tick();
    return 0;
  };
  ::sqlite3_progress_handler(database.handle(), kStepsPerTick, tick, this);
}

void Waiting::Tick() {
  const int64_t seconds = (std::chrono::steady_clock::now() - start_) / std::chrono::seconds(1);
  if (std::exchange(seconds_shown_, seconds) == seconds) return;
  std::fprintf(stderr, "\rcordon: %s: %d s\x1b[K", label_.c_str(), static_cast<int>(seconds));
}

void Waiting::End() {
  if (database_ == nullptr) return;
  ::sqlite3_progress_handler(std::exchange(database_, nullptr)->handle(), 0, nullptr, nullptr);
  if (seconds_shown_ > 0) std::fputs("\r\x1b[K", stderr);
}

}  // namespace cordon::audit
