#include "runtime-enforcer/commands/learn/learn.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/init/tools.h"
#include "runtime-enforcer/commands/learn/draft_text.h"
#include "runtime-enforcer/commands/learn/round.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_table.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/installation.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::learn {
namespace {

namespace fs = std::filesystem;
using enforcer::PolicyString;

constexpr size_t kMaxShownCommand = 200;

bool IsRegular(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

// Whether a word of the command line is `path` or a folder above it, alone or within a script.
bool Names(const std::vector<std::string>& command, const enforcer::Host& host,
           const std::string& path) {
  for (const std::string& word : command) {
    llvm::SmallVector<llvm::StringRef> pieces;
    llvm::SplitString(word, pieces, " \t\n\"'=<>;:,|&()");
    pieces.push_back(word);
    for (const llvm::StringRef piece : pieces) {
      const fs::path full = StartsWith(piece, "~/") ? fs::path(host.home) / piece.substr(2).str()
                                                    : fs::path(host.cwd) / piece.str();
      const std::string named = Normalised(full.native());
      // A lone "/" or ".." in a script does not mean that the user grants everything beneath it.
      const bool is_above = IsWithin(host.cwd, named) || IsWithin(host.home, named);
      if (!is_above && IsWithin(path, named)) return true;
    }
  }
  return false;
}

class Learner {
 public:
  Learner(const LearnRequest& request, const enforcer::Host& host, enforcer::MountTable table)
      : request_(request),
        host_(host),
        table_(std::move(table)),
        exposure_(host.home),
        drafter_(host.home,
                 [this](const std::string& path) { return Names(request_.command, host_, path); }) {
  }

  llvm::Expected<Learned> Run() {
    CORDON_TRY(Seed());
    std::optional<Draft> before_probes;
    for (size_t number = 1;; ++number) {
      const std::string policy = RoundPolicy();
      std::fprintf(stderr, "cordon: learning, round %zu\n", number);
      CORDON_ASSIGN(const Round round, RunRound(policy, request_.command, host_.cwd));
      wrote_ |= round.tries.wrote_overlay;
      drafter_.AddRefusals(round.tries, draft_);
      Drafter::AddConnections(round.tries, draft_);
      if (const auto here = draft_.mounts.find(host_.cwd); here != draft_.mounts.end())
        wrote_ |= here->second.verb == "write";
      if (round.status != 0 || RoundPolicy() != policy) {
        for (const std::string& program : round.tries.programs) AddPart(program);
      }
      if (round.status != 0 && !round.interrupted && RoundPolicy() == policy) {
        if (!before_probes) before_probes = draft_;
        drafter_.AddProbes(round.tries, draft_);
      }
      const bool settled = RoundPolicy() == policy;
      if (!settled && !round.interrupted && number < request_.max_rounds) continue;
      if (round.status != 0 && before_probes && settled) DropUnhelpful(*before_probes);
      return Learned{FinalPolicy(round.status, settled), round.status};
    }
  }

 private:
  void AddPart(const std::string& program) {
    if (const std::string part = LibraryPartFor(program); !part.empty()) parts_.emplace(part);
  }

  // Drops the rules for routine probes. They were granted on a guess, and the command still fails
  // with them.
  void DropUnhelpful(const Draft& before) {
    std::erase_if(draft_.mounts, [&](const auto& entry) {
      return entry.second.standing == Standing::kSafe && entry.second.verb == "read";
    });
    draft_.mounts.insert(before.mounts.begin(), before.mounts.end());
  }

  llvm::Error Grant(const std::string& path, const char* why) {
    if (!PolicyString(path)) return MakeError("no policy can spell the path " + Quoted(path));
    if (!IsWithin(path, "/usr") && !(mounts_current_ && IsWithin(path, host_.cwd)))
      draft_.mounts[path] = {{why}, "read", path};
    return llvm::Error::success();
  }

  llvm::Error Seed() {
    mounts_current_ = !exposure_.IsBroad(host_.cwd) && !Exposure::IsSystem(host_.cwd);
    if (!mounts_current_)
      draft_.notes.insert("The current folder holds too much to mount; learn in a project's");
    for (const std::string& word : request_.command) {
      llvm::SmallVector<llvm::StringRef> pieces;
      llvm::SplitString(word, pieces, " \t\n;|&()");
      for (const llvm::StringRef piece : pieces) AddPart(piece.str());
    }
    for (const std::string& path : request_.reads) {
      CORDON_TRY(RealPath(path).takeError());
      CORDON_ASSIGN(
          const std::string full,
          host_.Inside({path.starts_with('/') ? Path::Base::kRoot : Path::Base::kCurrent, path}));
      CORDON_TRY(Grant(full, "Given with --read."));
    }
    for (const std::string& call : request_.syscalls) {
      if (call.empty() || call.find_first_of(" ,;#{}\n") != std::string::npos)
        return MakeError("--syscall takes a syscall's name or a @group, not " + Quoted(call));
      draft_.syscalls["allow " + call] = {"Given with --syscall."};
    }
    for (const std::string& host : request_.hosts) {
      if (host.find_first_of("\"\\$\n") != std::string::npos)
        return MakeError("--host takes a pattern such as '*.example.com:443', not " + Quoted(host));
    }
    return SeedProgram();
  }

  // The command is the one that the caller's shell would run, even if the system has another.
  llvm::Error SeedProgram() {
    const std::string& program = request_.command.front();
    const std::optional<Installation> found = FindInstallation(program, host_.cwd);
    if (!found) {
      if (program.find('/') != std::string::npos) return llvm::Error::success();
      return MakeError(Quoted(program) + " is not on your PATH");
    }
    for (const std::string& each : found->programs) AddPart(each);
    if (!found->search.empty()) path_ = llvm::join(found->search, ":") + ":" + kSandboxPath;
    for (const std::string& part : found->parts) CORDON_TRY(Grant(part, "The command itself."));
    return llvm::Error::success();
  }

  bool CanOverlay(const std::string& path) const {
    const std::string real = RealOrSame(path);
    return !IsRegular(real) &&
           std::ranges::none_of(table_.mounts(), [&](const enforcer::HostMount& mount) {
             return mount.point != real && IsWithin(mount.point, real);
           });
  }

  std::string Text(const Draft& draft, Standing granted, const std::string& more) const {
    std::set<std::string> parts = parts_;
    parts.emplace("std.secrets");
    if (parts_.empty()) parts.emplace("std.base");
    std::string text = "policy learned extends " + llvm::join(parts, ", ") +
                       " {\n  isolation namespace\n" +
                       BodyOf(draft, {granted, mounts_current_ ? host_.cwd : "", host_.home});
    if (!path_.empty())
      text +=
          "\n  env { set PATH = " + PolicyString(path_).value_or("") + " }  # Finds the command.\n";
    return text + more + "}\n";
  }

  std::string RoundPolicy() const {
    Draft draft;
    for (const auto& [line, rule] : draft_.syscalls) {
      if (rule.standing == Standing::kSafe) draft.syscalls[line];
    }
    for (const auto& [target, rule] : draft_.mounts) {
      if (rule.standing != Standing::kSafe) continue;
      MountRule stand_in{{}, rule.verb, rule.source};
      if (rule.verb == "write") {
        stand_in.verb = rule.is_readable && CanOverlay(target) ? "overlay" : "tmpfs";
        stand_in.source = IsRegular(target) ? ParentOf(target) : target;
      }
      draft.mounts.try_emplace(stand_in.source, stand_in);
    }
    if (mounts_current_)
      draft.mounts[host_.cwd] = {{}, CanOverlay(host_.cwd) ? "overlay" : "read", host_.cwd};
    // Any network rule starts a gateway, which journals the names that are looked up.
    draft.network[R"(deny "learn.invalid")"];
    for (const std::string& host : request_.hosts) draft.network["allow \"" + host + "\""];
    return Text(draft, Standing::kSafe, "  audit { files all }\n");
  }

  std::string FinalPolicy(int status, bool settled) const {
    Draft draft = draft_;
    if (mounts_current_) {
      draft.mounts[host_.cwd] = {
          {wrote_ ? "The command writes in its folder." : "The command's folder."},
          wrote_ ? "write" : "read",
          host_.cwd};
    }
    const std::string command =
        Printable(llvm::join(request_.command, " ").substr(0, kMaxShownCommand));
    std::string text = "# Learned from: " + command + "\n";
    if (status != 0) {
      text +=
          "# It ended with status " + std::to_string(status) + ", so it may need more than this.\n";
    } else if (!settled) {
      text += "# Its last round still asked for more, so it may need more than this.\n";
    }
    return text + "\n" + Text(draft, status == 0 ? Standing::kSafe : Standing::kToReview, "");
  }

  const LearnRequest& request_;
  const enforcer::Host& host_;
  const enforcer::MountTable table_;
  Exposure exposure_;
  Drafter drafter_;
  Draft draft_;
  std::set<std::string> parts_;
  std::string path_;
  bool mounts_current_ = false;
  bool wrote_ = false;
};

}  // namespace

llvm::Expected<Learned> Learn(const LearnRequest& request) {
  CORDON_ASSIGN(const enforcer::Host host, enforcer::Host::Current());
  CORDON_ASSIGN(enforcer::MountTable table, enforcer::MountTable::Read());
  return Learner(request, host, std::move(table)).Run();
}

}  // namespace cordon::learn
