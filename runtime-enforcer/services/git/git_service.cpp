#include "runtime-enforcer/services/git/git_service.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/sandbox/git_paths.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/services/git/config_writer.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/paths.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

bool IsStandardGitConfig(const Mount& mount) {
  return mount.kind == MountKind::kFile && IsBuiltIn(mount.origin) &&
         mount.target == Path{Path::Base::kRoot, "etc/gitconfig"};
}

bool MayCommit(const audit::Event& event) {
  if (event.kind != audit::EventKind::kExec || !event.target.ends_with("/git")) return false;
  const auto found = std::ranges::find(event.details, "argv", &audit::Detail::name);
  const auto* const words =
      found == event.details.end() ? nullptr : std::get_if<std::vector<std::string>>(&found->value);
  constexpr std::array<std::string_view, 8> kCommands = {"am",   "cherry-pick", "commit", "merge",
                                                         "pull", "rebase",      "revert", "tag"};
  return words != nullptr && std::ranges::find_first_of(*words, kCommands) != words->end();
}

class GitService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    CORDON_ASSIGN(Host host, Host::Current());
    if (job.policy.user) host.inner_home = HomeOf(job.policy.user->value);
    const bool has_mounts = TraitsOf(job.level).files == FileWall::kMounts;
    if (!has_mounts) {
      CORDON_ASSIGN(folder_, TemporaryFolder::Make(TemporaryRoot(), "cordon-git-"));
    }
    const std::string folder = has_mounts ? kGitFolder : folder_.path();
    CORDON_ASSIGN(config_, WriteGitConfig({job.policy.mounts, host}, host.home, folder));

    std::string& text = std::ranges::find_if(setup.mounts, IsStandardGitConfig)->content;
    // The standard library's stand-in for an author comes first.
    if (config_.needs_identity) text.erase(0, text.find('[', 1));
    text += config_.text;
    for (const auto& [path, content] : config_.files) {
      const Path place{.rest = path.substr(1)};
      if (has_mounts) {
        setup.mounts.push_back({.kind = MountKind::kFile, .target = place, .content = content});
      } else {
        CORDON_TRY(ReplaceFile(path, content, 0400));
        setup.mounts.push_back({.source = place, .target = place});
      }
    }
    return llvm::Error::success();
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    committed_ = committed_ || MayCommit(event);
    return llvm::Error::success();
  }

  std::string Summary() const override {
    std::string text;
    if (committed_ && config_.signs)
      text += "cordon: git signed nothing in this run, because your signing key stays outside\n";
    if (committed_ && !config_.hooks.empty()) {
      text += "cordon: git did not run your hooks in " + Quoted(config_.hooks) +
              "; to run them, add a `read` mount of that folder\n";
    }
    return text;
  }

 private:
  TemporaryFolder folder_;
  SandboxGitConfig config_;
  bool committed_ = false;
};

}  // namespace

void AddGitServices(const Job& job, Services& services) {
  // Only git reads its files right. On a host without it, nobody commits outside.
  if (!TraitsOf(job.level).only_python &&
      std::ranges::any_of(job.policy.mounts, IsStandardGitConfig) && FindTool("git"))
    services.push_back(std::make_unique<GitService>());
}

}  // namespace cordon::enforcer
