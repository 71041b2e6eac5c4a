#include "runtime-enforcer/monitor/covers/git_excludes.h"

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/covers/git_query.h"
#include "runtime-enforcer/sandbox/git_paths.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/paths.h"

namespace cordon::enforcer {

void GitExcludes::Note(const MountStep& cover, const std::string& on_host) {
  constexpr size_t kMostLines = 1000;
  if (!cover.Hides() || cover.ShowsContent() || on_host.empty() || lines_.size() == kMostLines ||
      on_host.find_first_of("\r\n") != std::string::npos) {
    return;
  }
  const std::optional<Checkout> checkout = CheckoutOf(on_host);
  if (!checkout || checkout->top == on_host) return;
  std::string line;
  for (const char letter : Rebase(on_host, checkout->top, "/")) {
    if (llvm::StringRef("\\*?[ ").contains(letter)) line += '\\';
    line += letter;
  }
  lines_.insert(std::move(line));
}

std::string GitExcludes::Lines() const { return "\n" + llvm::join(lines_, "\n") + "\n"; }

void GitExcludes::Launch(std::vector<MountStep>& steps) {
  shown_ = lines_.size();
  for (MountStep& step : steps) {
    if (step.kind != MountStep::Kind::kFile || !step.target.starts_with(kGitIgnoreFiles)) continue;
    originals_.push_back(step);
    step.source += Lines();
  }
}

void GitExcludes::Update(std::vector<MountStep>& covers) {
  if (std::exchange(shown_, lines_.size()) == lines_.size()) return;
  for (const MountStep& file : originals_) {
    covers.push_back({.kind = MountStep::Kind::kHide,
                      .source = file.source + Lines(),
                      .target = file.target,
                      .is_folder = false,
                      .mode = "0444"});
  }
}

}  // namespace cordon::enforcer
