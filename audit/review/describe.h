// Formats events and runs as readable text, and as rows.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "audit/journal/json_reader.h"
#include "audit/review/rows_out.h"
#include "audit/review/source.h"

namespace cordon::audit {

// A journal's time, to the second.
std::string ShortTime(std::string_view time);

// "312 B", "4.2 MiB".
std::string ByteText(int64_t bytes);

// Cut to the length of about a line, with "..." for the rest.
std::string Clipped(std::string text);

// Quotes the words that would otherwise run into their neighbours.
std::string CommandText(std::vector<std::string> words);

enum class Counting { kSaid, kLeftOut };

// An event's details, other than its time, kind, verdict, target, process and rule.
std::string EventDetail(const JsonObject& event, Counting counting = Counting::kSaid);

// The change that would allow what was refused. Empty if there is none, or if it would hand over a
// credential, the host's own files or the library's protection, as a stored event's may.
std::string OfferedFix(const JsonObject& event);

// How a finished run ended, or else its state.
std::string OutcomeText(const RunEntry& run, const JsonObject& end);

// Escapes each character in `json` that a terminal would act on. Cordon's own lines have none, but
// a journal may have been changed, or come from another machine.
std::string TerminalSafe(std::string_view json);

// One line of JSON.
std::string RunJson(const RunEntry& run);

class EventsOut {
 public:
  EventsOut(std::FILE* out, Format format);

  void Add(std::string_view line);
  void Flush() { rows_.Flush(); }

 private:
  std::FILE* out_;
  Format format_;
  RowsOut rows_;
  JsonParser parser_;
};

}  // namespace cordon::audit
