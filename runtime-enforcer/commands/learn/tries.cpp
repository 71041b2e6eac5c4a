#include "runtime-enforcer/commands/learn/tries.h"

#include <tuple>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/review/describe.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::learn {
namespace {

constexpr size_t kMaxTries = 2000;

void ReadStart(const audit::JsonObject& event, Tries& tries) {
  tries.run = event.Text("run");
  tries.policy_name = event.Object("policy").Text("name");
  tries.policy_digest = event.Object("policy").Text("digest");
  tries.observed = event.Strings("observed");
  for (const audit::JsonObject& mount : event.Objects("mounts")) {
    tries.mounts.push_back(
        {mount.Bytes("kind"), mount.Bytes("source"), mount.Bytes("target"), mount.Bytes("rule")});
  }
}

void Add(const audit::JsonObject& event, const std::string& watched, Tries& tries) {
  Try attempt{event.Bytes("kind"),      event.Bytes("target"), event.Bytes("verdict"),
              event.Bytes("reason"),    event.Bytes("rule"),   event.Bytes("program"),
              audit::OfferedFix(event), event.Bytes("access"), event.Bytes("host_path"),
              event.Bytes("method"),    event.Bytes("path"),   event.Bytes("advice")};
  attempt.operation = event.Bytes("tool") + event.Bytes("git");
  if (attempt.kind == "lifecycle" && event.Object("outcome"))
    tries.failed = event.Object("outcome").Number("status").value_or(0) != 0;
  const bool allowed = attempt.verdict == "allow";
  if (attempt.kind == "exec" && tries.programs.size() < kMaxTries)
    tries.programs.insert(attempt.target);
  // A folded line names only the last of the paths that it stands for.
  if (allowed && attempt.access == "write" && !watched.empty())
    tries.wrote_overlay |= IsWithin(attempt.target, watched) || event.Number("count") > 1;

  std::set<Try>* kept = &tries.refused;
  if (allowed) {
    if (attempt.kind != "connect") return;
    kept = &tries.connected;
  } else if (attempt.verdict.empty()) {
    if (attempt.host_path.empty()) return;
    kept = &tries.probed;
  }
  if (kept->size() < kMaxTries) kept->insert(std::move(attempt));
  tries.is_cut |= tries.refused.size() == kMaxTries;
}

}  // namespace

bool Try::operator<(const Try& other) const {
  const auto key = [](const Try& attempt) {
    return std::tie(attempt.kind, attempt.target, attempt.access, attempt.reason, attempt.fix,
                    attempt.method, attempt.path, attempt.operation);
  };
  return key(*this) < key(other);
}

llvm::Expected<Tries> ReadTries(const std::string& journal, const std::string& watched) {
  Tries tries;
  audit::JsonParser parser;
  uint64_t lines = 0;
  bool sound = true;
  const auto read = [&](std::string_view line) {
    const audit::JsonObject event = parser.Parse(line);
    if (++lines == 1) {
      ReadStart(event, tries);
    } else {
      Add(event, watched, tries);
    }
    sound = static_cast<bool>(event);
    return sound;
  };
  CORDON_TRY(audit::ForEachLine(journal, read).takeError());
  if (sound && !tries.run.empty()) return tries;
  return MakeError(Quoted(journal) + " is damaged at line " + std::to_string(lines));
}

}  // namespace cordon::learn
