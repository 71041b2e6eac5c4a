#include "runtime-enforcer/levels/microvm/porter_gate.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

struct CallMeaning {
  std::string_view syscall;
  Intent first;
  std::optional<Intent> second;
};

// In the order of NameCall.
constexpr auto kMeanings =
    std::to_array<CallMeaning>({{"open", Intent::kRead},
                                {"open", Intent::kWrite},
                                {"open", Intent::kWriteOrCreate},
                                {"open", Intent::kCreate},
                                {"chmod", Intent::kAlter},
                                {"mkdir", Intent::kCreate},
                                {"symlink", Intent::kCreate},
                                {"unlink", Intent::kRemove},
                                {"rmdir", Intent::kRemove},
                                {"link", Intent::kRead, Intent::kCreate},
                                {"rename", Intent::kRemove, Intent::kReplace}});
static_assert(kMeanings.size() == static_cast<size_t>(vm::NameCall::kRename) + 1);

}  // namespace

PorterGate::PorterGate(CoverService& covers, UniqueFd server,
                       const std::vector<MountStep>& guest_view, FileAudit depth,
                       FileAdvisor advisor)
    : covers_(covers),
      server_(vm::NameAnswerer(std::move(server), vm::kMaxNameMessageBytes),
              vm::kMaxNameMessageBytes, vm::kViolation),
      depth_(depth),
      files_(std::move(advisor),
             [this](const audit::Event& event) { return run_->Journal(event); }) {
  for (const MountStep& step : guest_view) {
    if (step.IsCover()) guests_covers_.insert(step.target);
  }
}

llvm::Error PorterGate::Begin(LiveRun& run) {
  run_ = &run;
  server_.Attach(run, [this](const vm::NameQuestion& question) -> llvm::Error {
    CORDON_ASSIGN(const vm::NameAnswer answer, Decide(question));
    return server_.Post(answer);
  });
  return llvm::Error::success();
}

llvm::Expected<vm::NameAnswer> PorterGate::Decide(const vm::NameQuestion& question) {
  CORDON_TRY(covers_.CatchUp());
  const LateMounts& view = covers_.covers().view();
  bool passes_link = false;
  const auto find = [&](const std::string& path, Intent intent) {
    const bool exists = static_cast<bool>(view.Open(path, O_PATH | O_NOFOLLOW));
    passes_link |= !exists && errno == ELOOP;
    return NamedFile{path, intent, exists};
  };
  const CallMeaning& meaning = kMeanings.at(static_cast<size_t>(question.call));
  NamedCall call{meaning.syscall, find(question.path, meaning.first), {}, question.rename_flags};
  if (meaning.second) call.second = find(question.new_path, *meaning.second);
  call.find_call = [&] { return question.cause; };
  if (passes_link) return vm::NameAnswer{ELOOP};
  CORDON_ASSIGN(const GateAnswer answer, covers_.Admit(call));
  CORDON_TRY(Record(call, answer));
  if (answer.result) return vm::NameAnswer{answer.result};
  return vm::NameAnswer{.only_inode = covers_.covers().ReadableInode(question.path)};
}

llvm::Error PorterGate::Record(const NamedCall& call, const GateAnswer& answer) {
  const Intent intent = answer.path == call.first.path ? call.first.intent : call.last().intent;
  if (!answer.refused_by || guests_covers_.contains(answer.refused_by->target) ||
      depth_ < (Writes(intent) ? FileAudit::kWrites : FileAudit::kDenied)) {
    return llvm::Error::success();
  }
  return files_.Denied(
      {.path = answer.path, .intent = intent, .syscall = call.syscall, .call = call.find_call()},
      answer.Denial());
}

llvm::Error PorterGate::Finish(audit::RunEnd& /*end*/) {
  server_.Detach();
  return files_.Flush();
}

}  // namespace cordon::enforcer
