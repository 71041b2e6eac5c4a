// Represents, inside the guest, everything outside it: the journal, the approver, and the caller's
// streams and signals.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "runtime-enforcer/inside/microvm_init/saved_files.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "runtime-enforcer/protocols/microvm/packet_link.h"
#include "runtime-enforcer/protocols/microvm/stream_set.h"

namespace cordon::guest {

class HostService final : public enforcer::Service, public enforcer::Remote {
 public:
  HostService(enforcer::vm::PacketLink& host, const enforcer::vm::GuestOrder& order,
              enforcer::Session& session);

  // Makes the workload's standard streams.
  llvm::Error AddStreams(enforcer::LaunchSpec& launch);
  SavedFiles& saved_files() { return saved_files_; }
  void Join(enforcer::Sandbox& sandbox);
  // Once the workload has gone: sends the rest of its output, and says how much input it took.
  llvm::Expected<uint64_t> FinishStreams();

  llvm::Error Begin(enforcer::LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error OnEvent(const audit::Event& event) override;
  llvm::Expected<bool> Ask(const enforcer::Question& question) override;

  void OnTerminal(UniqueFd master) override;
  llvm::Error OnReady(std::optional<audit::ExecutableFacts> executable, int file) override;
  llvm::Error OnStopped() override { return host_.SendAndWait(enforcer::vm::Stopped{}); }

 private:
  llvm::Error AddRelayed(int stream, enforcer::vm::StreamForm::Kind kind);
  llvm::Error Take(const enforcer::vm::Packet& packet);
  llvm::Error SendFiles(bool only_news);

  enforcer::vm::PacketLink& host_;
  const enforcer::vm::GuestOrder& order_;
  enforcer::Session& session_;
  enforcer::vm::StreamSet streams_;
  SavedFiles saved_files_{host_, order_};
  enforcer::Sandbox* sandbox_ = nullptr;
  // The workload's ends. That of its input is kept, to count the unread bytes.
  std::array<UniqueFd, 3> far_ends_;
  UniqueFd terminal_;
  std::map<uint64_t, std::function<llvm::Error(bool)>> questions_;
  uint64_t last_question_ = 0;
};

}  // namespace cordon::guest
