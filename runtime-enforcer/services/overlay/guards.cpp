#include "runtime-enforcer/services/overlay/guards.h"

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/sandbox/cover_names.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

// Whether the pattern names something beneath `path`. Its `**` follows no link, so does not count.
bool LeadsThrough(const PathGlob& pattern, const std::string& path) {
  const std::string name = LeafOf(path);
  for (auto last = pattern.begin(); last != pattern.end(); ++last) {
    if (!last->IsAnyDepth() && last->Matches(name) &&
        MatchedDepths({pattern.begin(), last + 1}, path).back()) {
      return true;
    }
  }
  return false;
}

}  // namespace

llvm::Expected<Guards> Guards::Parse(const ChangeSet& set) {
  Guards guards(set);
  for (const Guard& guard : set.guards) {
    const std::string folder = guard.glob.starts_with('/') ? "" : EscapeGlob(guard.folder);
    std::optional<PathGlob> pattern = ParsePathGlob(Normalised(folder + "/" + guard.glob));
    if (!pattern) return MakeError("the run's pattern " + Quoted(guard.glob) + " is damaged");
    const std::string last = pattern->empty() ? "" : pattern->back().Literal().value_or("");
    guards.guards_.push_back({&guard, std::move(*pattern), last});
  }
  return guards;
}

std::string Guards::Covering(const std::string& path, FileState::Type type, Rules rules) const {
  std::vector<std::string> names = {path};
  for (const View& view : set_->views) {
    if (IsWithin(path, view.source) && view.source != view.target)
      names.push_back(enforcer::Rebase(path, view.source, view.target));
  }
  for (const auto& [guard, pattern, last_name] : guards_) {
    if (rules == Rules::kExceptStdGit &&
        guard->rule.starts_with(std::string(enforcer::kGitPolicyFile) + ":")) {
      continue;
    }
    for (const std::string& name : names) {
      const bool covered = name.find(last_name) != std::string::npos &&
                           llvm::is_contained(MatchedDepths(pattern, name), true);
      if (!covered && (type != FileState::Type::kLink || !LeadsThrough(pattern, name))) continue;
      return std::string(covered ? "" : "a link on the way to what is ") +
             (guard->verb == "hide" ? "hidden by " : "protected by ") + Printable(guard->rule);
    }
  }
  return "";
}

}  // namespace cordon::overlay
