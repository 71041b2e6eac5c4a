// What the index keeps of a journal's line and of a run. Writing the index and checking it both
// derive their rows here.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "audit/journal/json_reader.h"

namespace cordon::audit {

// The fields that have few values. Their combination, an event's shape, is stored once.
inline constexpr std::array<std::string_view, 14> kShapeFields = {
    "kind",   "basis", "verdict", "program", "rule",       "method", "secret",
    "access", "errno", "reason",  "git",     "repository", "tool",   "status"};

// A field that the line lacks is empty.
struct EventRow {
  // Reuses the strings' memory.
  void Read(const JsonObject& event, std::string_view line);

  int64_t time = 0;  // In microseconds since 1970.
  std::array<std::string, kShapeFields.size()> shape;
  std::string target;
  std::string path;
  std::optional<int64_t> pid;
  int64_t count = 1;
  std::optional<int64_t> bytes_out;
  std::optional<int64_t> bytes_in;
  std::optional<int64_t> call;
};

// How many times it happened. A line that says that a connection or a request is still open counts
// as none, since the line at its end counts.
int64_t Occurrences(const JsonObject& event);

// Detects a line that has changed since it was indexed. It is no defence against forgery.
int64_t LineChecksum(std::string_view line);

// Converts a FormatTime string to microseconds since 1970. Returns 0 for any other text.
int64_t Microseconds(std::string_view time);
std::string FormatMicroseconds(int64_t time);

// The host of a `dns`, `connect` or `http` event's target, without its port. Empty for other kinds.
std::string_view HostOf(std::string_view kind, std::string_view target);

// Returns the name in a run's `user` object, or else its number.
std::string UserName(const JsonObject& user);

enum class RunState { kFinished, kRunning, kUnfinished, kUnreadable, kPruned };

inline constexpr std::array<std::string_view, 5> kRunStateNames = {
    "finished", "running", "interrupted", "unreadable", "pruned"};

inline std::string_view Name(RunState state) { return kRunStateNames[static_cast<size_t>(state)]; }

// What the ledger says about a run, or else what the folder's name says.
struct LedgerRun {
  bool operator==(const LedgerRun&) const = default;

  std::string id;
  std::string date;
  std::string began;     // Empty if the ledger lacks it.
  std::string finished;  // Empty if the ledger lacks it.
  bool pruned = false;
};

// What a journal's lines say about its run, as far as they were read.
struct JournalFacts {
  void Absorb(const JsonObject& event, std::string_view line);
  bool operator==(const JournalFacts&) const = default;

  int64_t lines = 0;
  int64_t bytes = 0;
  int64_t damaged = 0;     // Lines that are not JSON objects.
  int64_t version = 0;     // 0 if the first line is not a start.
  int64_t end_offset = 0;  // The last line's offset if that line is an end event, or else 0.
  int64_t last_time = 0;
  std::string started;
  std::string policy;
  std::string machine;
  std::string user;
  std::string observed;  // Joined by spaces.
  std::map<std::string, std::string> labels;
};

struct RunRow {
  // Sets `state`, `problem` and `settled`, once the journal was read to its end or to `read_error`.
  void Conclude(bool running, const std::string& read_error);
  bool operator==(const RunRow&) const = default;

  int64_t number = 0;  // From 1, in the order of the ledger. Runs that the ledger lacks come first.
  LedgerRun ledger;
  JournalFacts journal;
  RunState state = RunState::kRunning;
  std::string problem;
  bool settled = false;  // Whether its journal need not be looked at again.
};

// An event's key: its run's number, then its line's.
inline constexpr int kLineBits = 32;
inline int64_t EventId(int64_t run, int64_t line) { return run << kLineBits | line; }

// Sums stop at the largest number rather than wrap, whatever a damaged journal holds.
int64_t SaturatingSum(int64_t a, int64_t b);

// The events of one shape in a stretch of one run.
struct Span {
  void Add(int64_t id, const EventRow& row);
  void Add(const Span& later);
  bool operator==(const Span&) const = default;

  int64_t first_id = 0;
  int64_t last_id = 0;
  int64_t count = 0;
  int64_t bytes_out = 0;
  int64_t bytes_in = 0;
};

}  // namespace cordon::audit
