#include "audit/index/rows.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>
#include <xxhash.h>

#include "audit/journal/journal_writer.h"
#include "audit/journal/timestamp.h"

namespace cordon::audit {
namespace {

namespace chrono = std::chrono;

constexpr size_t kStatusField = kShapeFields.size() - 1;
static_assert(kShapeFields[kStatusField] == "status");

// 256 TiB. No true amount is larger, and SQLite refuses a sum that overflows.
constexpr int64_t kMaxAmount = int64_t{1} << 48;

std::optional<int64_t> Amount(const JsonObject& event, std::string_view name) {
  const std::optional<int64_t> amount = event.Number(name);
  return amount ? std::optional(std::clamp<int64_t>(*amount, 0, kMaxAmount)) : std::nullopt;
}

}  // namespace

std::string UserName(const JsonObject& user) {
  const std::optional<int64_t> uid = user.Number("uid");
  const std::string name = user.Bytes("name");
  return name.empty() && uid ? std::to_string(*uid) : name;
}

void EventRow::Read(const JsonObject& event, std::string_view line) {
  // Few lines have a `_base64` field, and looking for one per field doubles the cost.
  const bool encoded = line.find("_base64\"") != std::string_view::npos;
  const auto read = [&](std::string_view name, std::string& value) {
    if (encoded) {
      value = event.Bytes(name);
    } else {
      value = event.Text(name);
    }
  };
  time = Microseconds(event.Text("time"));
  for (size_t i = 0; i < kStatusField; ++i) read(kShapeFields[i], shape[i]);
  const std::optional<int64_t> status = event.Number("status");
  shape[kStatusField] = status ? std::to_string(*status) : "";
  read("target", target);
  read("path", path);
  pid = event.Number("pid");
  call = event.Number("call");
  count = Occurrences(event);
  bytes_out = Amount(event, "bytes_out");
  bytes_in = Amount(event, "bytes_in");
}

int64_t Occurrences(const JsonObject& event) {
  return event.IsTrue("open") ? 0 : Amount(event, "count").value_or(1);
}

int64_t LineChecksum(std::string_view line) {
  return static_cast<int32_t>(::XXH64(line.data(), line.size(), 0));
}

int64_t Microseconds(std::string_view time) {
  constexpr std::string_view kForm = "0000-00-00T00:00:00.000000Z";
  const auto fits = [](char form, char c) { return form == '0' ? llvm::isDigit(c) : c == form; };
  if (!std::ranges::equal(kForm, time, fits)) return 0;
  const auto number = [time](size_t first, size_t digits) {
    int value = 0;
    for (const char digit : time.substr(first, digits)) value = value * 10 + (digit - '0');
    return value;
  };
  const Time parsed = chrono::sys_days(chrono::year(number(0, 4)) / number(5, 2) / number(8, 2)) +
                      chrono::hours(number(11, 2)) + chrono::minutes(number(14, 2)) +
                      chrono::seconds(number(17, 2)) + chrono::microseconds(number(20, 6));
  return parsed.time_since_epoch().count();
}

std::string FormatMicroseconds(int64_t time) {
  constexpr int64_t kEndOfYear9999 = 253'402'300'799'999'999;
  return FormatTime(Time(chrono::microseconds(std::clamp<int64_t>(time, 0, kEndOfYear9999))));
}

std::string_view HostOf(std::string_view kind, std::string_view target) {
  if (kind == "dns") return target;
  return kind == "connect" || kind == "http" ? target.substr(0, target.rfind(':')) : "";
}

void JournalFacts::Absorb(const JsonObject& event, std::string_view line) {
  const std::string_view phase = event.Text("kind") == "lifecycle" ? event.Text("phase") : "";
  if (lines == 0 && phase == "start") {
    version = event.Number("version").value_or(0);
    started = event.Text("time");
    policy = event.Object("policy").Bytes("name");
    machine = event.Object("host").Bytes("name");
    user = UserName(event.Object("user"));
    observed = llvm::join(event.Strings("observed"), " ");
    labels = event.StringMap("labels");
  }
  end_offset = phase == "end" ? bytes : 0;
  last_time = std::max(last_time, Microseconds(event.Text("time")));
  if (!event) ++damaged;
  ++lines;
  bytes += std::ssize(line) + 1;
}

void RunRow::Conclude(bool running, const std::string& read_error) {
  state = running ? RunState::kRunning : RunState::kUnfinished;
  if (!ledger.finished.empty()) state = RunState::kFinished;
  problem = read_error;
  if (problem.empty() && journal.version == 0) {
    problem = "its journal lacks its first event";
  } else if (problem.empty() && (journal.version < 0 || journal.version > kJournalVersion)) {
    problem = "the format of its journal is not supported by this version";
  } else if (problem.empty() && state == RunState::kFinished && journal.end_offset == 0) {
    problem = "its journal lacks its last event";
  }
  // A run that was killed before it entered the ledger may have written nothing.
  if (ledger.began.empty() && ledger.finished.empty() && journal.lines == 0) problem.clear();
  if (ledger.pruned) {
    state = RunState::kPruned;
    problem.clear();
  }
  if (!problem.empty()) state = RunState::kUnreadable;
  // A journal that is missing or cut short may yet be put back from a backup.
  settled = !running && problem.empty();
  if (problem.empty() && journal.damaged > 0) {
    problem = "its journal has " + std::to_string(journal.damaged) +
              (journal.damaged == 1 ? " damaged line" : " damaged lines");
  }
}

int64_t SaturatingSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return llvm::AddOverflow(a, b, sum) != 0 ? std::numeric_limits<int64_t>::max() : sum;
}

void Span::Add(int64_t id, const EventRow& row) {
  Add({id, id, row.count, row.bytes_out.value_or(0), row.bytes_in.value_or(0)});
}

void Span::Add(const Span& later) {
  if (first_id == 0) first_id = later.first_id;
  last_id = later.last_id;
  count = SaturatingSum(count, later.count);
  bytes_out = SaturatingSum(bytes_out, later.bytes_out);
  bytes_in = SaturatingSum(bytes_in, later.bytes_in);
}

}  // namespace cordon::audit
