#include "runtime-enforcer/run/failure_notes.h"

#include <array>
#include <csignal>
#include <deque>

#include "compiler/policy/level_traits.h"
#include "compiler/policy/sensitive_paths.h"
#include "runtime-enforcer/run/denial_text.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxNotes = 5;
// How long before the end is "just before". A guest takes longer to stop.
constexpr std::chrono::seconds kJustBefore{2};
constexpr std::chrono::seconds kJustBeforeInGuest{10};

constexpr std::array kNeverTheCause = {
    "/etc/locale*",      "/etc/ld.so.preload", "*/run/nscd",
    "*/selinux",         "*/__pycache__",      "/proc/*/coredump_filter",
    "/tmp/hsperfdata_*", "/sys/kernel/mm",     "/run/systemd"};

class FailureNotes : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& /*setup*/) override {
    if (TraitsOf(job.level).has_own_kernel) window_ = kJustBeforeInGuest;
    return llvm::Error::success();
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    // A line that sums up earlier occurrences comes later than they did.
    if (event.count > 0 && HasDetail(event, "foretold")) return llvm::Error::success();
    if (HasDetail(event, "routine") || HasDetail(event, "quiet")) {
      if (IsNeverTheCause(event.target)) return llvm::Error::success();
      std::erase_if(recent_, [&](const Probe& each) { return each.event.target == event.target; });
      if (recent_.size() == kMaxNotes) recent_.pop_front();
      recent_.push_back({event, Clock::now()});
    } else if (!first_network_ && DetailText(event, "reason") == "no-network") {
      first_network_ = event;
    } else if (!untrusted_ && DetailText(event, "error").starts_with("with the workload, TLS")) {
      untrusted_ = event;
    }
    return llvm::Error::success();
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    using enum audit::OutcomeKind;
    const audit::Outcome& outcome = end.outcome;
    const bool crashed = outcome.signal == SIGSEGV || outcome.signal == SIGABRT;
    if ((outcome.kind != kExited || outcome.status == 0) && (outcome.kind != kSignaled || !crashed))
      return llvm::Error::success();
    for (const Probe& probe : recent_) {
      if (Clock::now() - probe.time < window_) Note(probe.event);
    }
    if (first_network_) Note(*first_network_);
    if (!notes_.empty())
      notes_.insert(0, "cordon: the command failed; these refusals may or may not be why\n");
    if (untrusted_) {
      notes_ += "cordon: " +
                (untrusted_->program.empty() ? "a program" : Printable(untrusted_->program)) +
                " broke off TLS to " + Printable(untrusted_->target) +
                ", probably because it rejected the gateway's certificate\n"
                "    the gateway decrypts TLS to a host that has HTTP rules or a secret; make the "
                "program trust the file that $SSL_CERT_FILE names in the sandbox\n";
    }
    return llvm::Error::success();
  }

  std::string Summary() const override { return notes_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Probe {
    audit::Event event;
    Clock::time_point time;
  };

  void Note(const audit::Event& event) {
    notes_ += "  " + Sentence(event) + "\n";
    if (const std::string advice = AdviceOf(event); !advice.empty())
      notes_ += "    " + advice + "\n";
  }

  std::chrono::seconds window_ = kJustBefore;
  std::deque<Probe> recent_;
  std::optional<audit::Event> first_network_;
  std::optional<audit::Event> untrusted_;
  std::string notes_;
};

}  // namespace

bool IsNeverTheCause(const std::string& path) { return IsUnderAny(kNeverTheCause, path.c_str()); }

std::unique_ptr<Service> MakeFailureNotes() { return std::make_unique<FailureNotes>(); }

}  // namespace cordon::enforcer
