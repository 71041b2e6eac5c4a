#include "runtime-enforcer/services/lapse/lapse_service.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <array>

#include <llvm/ADT/STLExtras.h>

#include "compiler/policy/lapse_evaluate.h"
#include "compiler/policy/level_rules.h"
#include "compiler/policy/runtime_evaluate.h"
#include "runtime-enforcer/monitor/forwarding_hold.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/services/egress/network_log.h"
#include "runtime-enforcer/services/lapse/lapses.h"
#include "runtime-enforcer/services/lapse/read_watch.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

struct CauseText {
  const char* name;  // In the journal.
  const char* text;  // Follows the file's name in the summary.
};

constexpr auto kCauses = std::to_array<CauseText>({
    {"opened", "was opened"},
    {"passed-in", "is one of the run's standard streams"},
    {"appeared", "appeared during the run, and may have been read before it could be watched"},
    {"lost-events", "may have been read, since the kernel dropped events"},
    {"inherited", "was or may have been read by the run that this one follows"},
});

// The part of the pattern before its first wildcard.
std::string FixedPart(const Cover& rule, const Host& host) {
  std::string fixed = ToOptional(host.Inside(rule.pattern)).value_or("/");
  while (fixed.find_first_of("*?[\\") != std::string::npos) fixed = ParentOf(fixed);
  return fixed;
}

// Two runs watch the same files of the host if this is the same.
std::string WatchedFiles(const Cover& rule, const Host& host, const std::vector<MountStep>& steps) {
  std::string text = ToOptional(host.Inside(rule.pattern)).value_or("");
  const std::string fixed = FixedPart(rule, host);
  for (const MountStep& step : steps) {
    if (step.kind == MountStep::Kind::kBind && !step.origin.file.empty() &&
        (IsWithin(fixed, step.target) || IsWithin(step.target, fixed)))
      text += " " + Quoted(step.source) + " at " + Quoted(step.target);
  }
  return text;
}

class LapseService : public Service, public ForwardingHold, public Lapses {
 public:
  LapseService(const Host& host, const MountTable& table, const std::vector<MountStep>& steps)
      : watch_(host, table, steps) {}

  // Same result as ReadWatch::Add.
  llvm::Expected<bool> Add(const Cover& rule, std::string watched_files) {
    patterns_.push_back({rule.pattern.ToString(), std::move(watched_files)});
    return watch_.Add(rule);
  }

  llvm::Expected<ReadHistory> History() override {
    CORDON_TRY(CatchUp());
    ReadHistory history{.read = read_};
    for (const auto& [pattern, files] : patterns_) {
      if (!read_.contains(pattern)) history.unread.push_back(files);
    }
    return history;
  }

  void Inherit(const ReadHistory& history) override {
    for (size_t i = 0; i < patterns_.size(); ++i) {
      const auto& [pattern, files] = patterns_[i];
      const auto read = history.read.find(pattern);
      if (read != history.read.end()) watch_.Inherit(i, read->second);
      if (!llvm::is_contained(history.unread, files)) watch_.Inherit(i, pattern);
    }
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
      return SysError("create", "the gateway's channel for lapses");
    }
    to_gateway_.Reset(ends[0]);
    gateways_end_.Reset(ends[1]);
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t /*process*/) override {
    if (watch_.events().fd() < 0) return CatchUp();  // It may have inherited lapses.
    if (std::exchange(is_watching_, true)) return llvm::Error::success();
    watch_.Start();
    run_->Watch(watch_.events().fd(), POLLIN, [this] { return CatchUp(); });
    return CatchUp();
  }

  llvm::Expected<std::vector<int>> HoldDescriptors() override {
    CORDON_ASSIGN(std::vector<int> descriptors, watch_.events().HoldDescriptors());
    if (watch_.is_spent()) watch_.events().Stop();
    descriptors.push_back(gateways_end_.get());
    return descriptors;
  }

  llvm::Error Finish(audit::RunEnd& /*end*/) override {
    if (!is_watching_) return llvm::Error::success();
    llvm::Error error = CatchUp();
    Stop();
    return error;
  }

  std::string Summary() const override { return summary_; }

 private:
  llvm::Error CatchUp() {
    FolderWatch& events = watch_.events();
    events.Hold();
    std::vector<ReadWatch::Read> reads;
    // A search of a new folder may itself take events from the kernel's queue.
    do {
      llvm::append_range(reads, watch_.Take());
    } while (events.HasKeptEvents());
    for (const ReadWatch::Read& read : reads) {
      const std::string message = Pack(Lapse{read.rule.pattern, read.file.substr(0, PATH_MAX)});
      if (::send(to_gateway_.get(), message.data(), message.size(), MSG_NOSIGNAL) < 0) {
        llvm::Error error = SysError("tell the gateway of a read of", read.file);
        events.HoldForGood();
        return error;
      }
    }
    if (watch_.is_spent()) Stop();
    events.Release();
    for (const ReadWatch::Read& read : reads) CORDON_TRY(Record(read));
    return llvm::Error::success();
  }

  llvm::Error Record(const ReadWatch::Read& read) {
    const CauseText& cause = kCauses.at(static_cast<size_t>(read.cause));
    const std::string rule = read.rule.origin.ToString();
    const std::string pattern = read.rule.pattern.ToString();
    read_.emplace(pattern, read.file);
    summary_ += "cordon: " + Printable(rule) + ": what is granted until " + Quoted(pattern) +
                " is read has lapsed: " + Quoted(read.file) + " " + cause.text + "\n";
    audit::Event event = LapseEvent(rule, read.file, {});
    event.details.push_back({"pattern", pattern});
    event.details.push_back({"cause", std::string(cause.name)});
    return run_->Journal(event);
  }

  void Stop() {
    if (is_watching_) run_->Unwatch(watch_.events().fd());
    watch_.events().Stop();
  }

  struct Pattern {
    std::string text;
    std::string watched_files;
  };

  ReadWatch watch_;
  std::vector<Pattern> patterns_;
  std::map<std::string, std::string> read_;
  LiveRun* run_ = nullptr;
  bool is_watching_ = false;
  UniqueFd to_gateway_;
  UniqueFd gateways_end_;
  std::string summary_;
};

// Before Linux 6.5, a file that is opened through an overlay gives no event on the host's inode.
bool OverlaysTellOfReads() {
  utsname system{};
  ::uname(&system);
  return CompareVersions(system.release, "6.5") >= 0;
}

llvm::Error RefuseUnwatchable(const Policy& policy, const Cover& rule, const Host& host,
                              bool has_watch) {
  const Policy alone =
      WithCovers(policy.vm.image ? HeldAt(Isolation::kMicrovm, policy) : policy, {rule});
  const FileView view(alone, {host.home, host.cwd});
  const std::string pattern = Quoted(rule.pattern.ToString());
  const auto is_system = [](const FileView::Entry& entry) { return entry.is_system; };
  if (policy.vm.image && MayMatchIn(view, is_system)) {
    return MakeError("`until read` cannot see reads in a guest's `image`, where " + pattern +
                     " could match");
  }
  const bool has_overlay =
      policy.root || std::ranges::count(policy.mounts, MountKind::kOverlay, &Mount::kind) > 0;
  if (has_watch && has_overlay && !OverlaysTellOfReads()) {
    return MakeError("`until read` needs Linux 6.5 to see reads through an `overlay` or a `root`");
  }
  // A parent's pattern may be meant for mounts that this policy lacks.
  if (!has_watch && rule.origin.policy == 0 && !MayMatchIn(view, OutlastsRun)) {
    return MakeError("`until read` could never lapse, because no mount shows the host's files at " +
                     pattern + "; name it as the workload sees it");
  }
  return llvm::Error::success();
}

// A misspelt name would leave the grant in force for good. A kept folder is empty at first, and a
// parent's pattern may be meant for other projects.
llvm::Error RefuseMisspelt(const Cover& rule, const Host& host,
                           const std::vector<MountStep>& steps) {
  const std::string fixed = FixedPart(rule, host);
  const std::optional<std::string> on_host = HostPathOf(steps, fixed);
  struct stat status;
  if (rule.origin.policy != 0 || !on_host || Providing(steps, fixed).is_kept ||
      ::lstat(on_host->c_str(), &status) == 0 || errno != ENOENT) {
    return llvm::Error::success();
  }
  return MakeError("`until read` names " + Quoted(fixed) + ", but the host has no " +
                   Quoted(*on_host) + "; correct the name, or create it before the run");
}

}  // namespace

llvm::Error AddLapseService(const Policy& policy, const Host& host, const MountTable& table,
                            const std::vector<MountStep>& steps, Services& services) {
  const std::vector<Cover> rules = UntilPatterns(policy.network.hosts);
  if (rules.empty()) return llvm::Error::success();
  auto service = std::make_unique<LapseService>(host, table, steps);
  for (const Cover& rule : rules) {
    CORDON_ASSIGN(const bool has_watch, service->Add(rule, WatchedFiles(rule, host, steps)));
    CORDON_TRY(At(rule.origin, RefuseUnwatchable(policy, rule, host, has_watch)));
    CORDON_TRY(At(rule.origin, RefuseMisspelt(rule, host, steps)));
  }
  // It must have finished before the gateway delivers the workload's last bytes.
  services.insert(services.begin(), std::move(service));
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
