#include "audit/verify/journal_scan.h"

#include "audit/journal/journal_writer.h"
#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

// Returns what is wrong with the line at position `seq`, if anything. `link` is to the line before.
std::string Misfit(const JsonObject& event, int64_t seq, const std::string& run,
                   const std::string& link) {
  const std::optional<int64_t> found = event.Number("seq");
  // Journals of the first format have no links.
  const bool linked = event.Text("prev").empty() || event.Text("prev") == link;
  if (found == seq && event.Text("run") == run && linked) return "";
  const std::string line = "line " + std::to_string(seq + 1) + " of its journal";
  if (!found) return line + " is not an event";
  if (event.Text("run") != run) return line + " is of run " + Quoted(event.Text("run"));
  if (*found != seq) {
    return line + " is event " + std::to_string(*found) + ", where event " + std::to_string(seq) +
           " belongs";
  }
  if (seq == 0) return line + " was changed";
  return "line " + std::to_string(seq) + " of its journal (event " + std::to_string(seq - 1) +
         ") was changed, or else the next line's link to it";
}

}  // namespace

llvm::Expected<JournalScan> ScanJournal(const std::string& path, const std::set<uint64_t>& sizes) {
  JournalScan scan;
  auto wanted = sizes.upper_bound(0);
  const auto add = [&](std::string_view line) {
    if (scan.tree.size() == 0) scan.first_line = line;
    scan.tree.Append(line);
    if (wanted != sizes.end() && *wanted == scan.tree.size()) {
      scan.roots.emplace(*wanted++, scan.tree.Root());
    }
    return true;
  };
  CORDON_ASSIGN(scan.torn_bytes, ForEachLine(path, add));
  return scan;
}

llvm::Error FollowJournal(const std::string& path, const std::string& run,
                          std::set<std::string>& policies) {
  JsonParser parser;
  int64_t seq = 0;
  std::string link;
  std::string problem;
  const auto check = [&](std::string_view line) {
    const JsonObject event = parser.Parse(line);
    problem = Misfit(event, seq++, run, link);
    link = LinkTo(LeafHash(line));
    if (event.Text("kind") == "lifecycle" && event.Object("policy")) {
      policies.emplace(event.Object("policy").Text("digest"));
    }
    return problem.empty();
  };
  CORDON_TRY(ForEachLine(path, check).takeError());
  return problem.empty() ? llvm::Error::success() : MakeError(problem);
}

}  // namespace cordon::audit
