// The monitor's side of a guest: starts its run, journals what it reports, and takes its outcome.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/levels/microvm/virtual_machine.h"
#include "runtime-enforcer/monitor/guest_sockets.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/observe/suspect_log.h"
#include "runtime-enforcer/monitor/session.h"
#include "runtime-enforcer/protocols/microvm/packet_link.h"
#include "runtime-enforcer/services/limits/hit_log.h"
#include "runtime-enforcer/services/snapshot/guest_folders.h"

namespace cordon::enforcer {

class GuestService final : public Service,
                           public GuestSockets,
                           public Batcher,
                           public snapshot::GuestFolders {
 public:
  struct Parts {
    VirtualMachine& machine;
    UniqueFd porter;
    std::string order;                    // The packed GuestOrder.
    const std::vector<MountStep>& steps;  // The mounts that level `namespace` would have.
    FileAdvisor advisor;
    std::string workdir;
    std::optional<Setting<uint64_t>> disk;
  };

  explicit GuestService(Parts parts);

  // Call it before Begin. `start_clock` is called as the command starts.
  void Join(Session& session, std::function<llvm::Error()> start_clock);

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override;
  llvm::Error AskHolder(const SocketQuestion& question) override;
  llvm::Error CatchUp() override { return porter_.ReceiveWaiting(); }
  llvm::Error Pause(int archive, bool only_news, Sent sent) override;
  llvm::Error Resume() override { return porter_.Post(vm::Resume{}); }
  uint64_t memory_bytes() const override { return parts_.machine.memory_bytes(); }

 private:
  using Stage = vm::Stage;

  llvm::Error Take(vm::Packet& packet);
  llvm::Error On(vm::Booted booted);
  llvm::Error On(const vm::Ready& ready);
  llvm::Error On(vm::Reported& reported) { return Journal(std::move(reported.event)); }
  llvm::Error On(const SuspectAccess& suspect);
  llvm::Error On(const vm::Asked& asked);
  llvm::Error On(const SocketAnswer& answer) { return on_holder(answer); }
  llvm::Error On(const vm::FilesPart& part);
  llvm::Error On(const vm::FilesSent& sent);
  llvm::Error On(vm::Ended& ended);
  llvm::Error On(vm::DiskFull full);
  llvm::Error On(vm::Failed& failed);
  llvm::Error Journal(audit::Event event);
  llvm::Error CheckPatience();
  std::string DigestOf(const std::string& path) const;

  // The private folders on their way from the guest.
  struct Transfer {
    int archive = -1;
    Sent sent;
    uint64_t bytes = 0;
    std::string failure;
  };

  Parts parts_;
  std::optional<Transfer> transfer_;
  vm::PacketLink porter_;
  SuspectLog suspects_;
  std::optional<HitLog> disk_hits_;
  Session* session_ = nullptr;
  std::function<llvm::Error()> start_clock_;
  Stage stage_ = Stage::kBooting;
  bool finishing_ = false;
  int seconds_waited_;
  UniqueFd view_;  // The porter's root.
  std::optional<audit::ExecutableFacts> executable_;
  vm::Ended ended_;
  std::string failure_;
  uint64_t journalled_bytes_ = 0;
  size_t questions_ = 0;
};

}  // namespace cordon::enforcer
