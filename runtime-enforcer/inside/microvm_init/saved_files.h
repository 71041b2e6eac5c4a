// The guest's part in snapshots of a sandbox's files. The private folders are in the guest's
// memory, so it copies a snapshot's files into them, and sends them to the host when that saves
// one.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "runtime-enforcer/protocols/microvm/packet_link.h"
#include "runtime-enforcer/services/snapshot/files/pause.h"
#include "runtime-enforcer/services/snapshot/files/private_folders.h"

namespace cordon::guest {

class SavedFiles {
 public:
  SavedFiles(enforcer::vm::PacketLink& host, const enforcer::vm::GuestOrder& order)
      : host_(host), order_(order) {}

  llvm::Error Prepare(std::vector<enforcer::MountStep>& steps);
  llvm::Error OnWorkloadReady();

  // Pauses the workload and sends the folders. The caller must not run the monitor's loop until it
  // has dropped the result.
  llvm::Expected<std::unique_ptr<snapshot::Pause>> Send(pid_t init, bool only_news);

 private:
  llvm::Error SendFolders(bool only_news);
  void NoteShared(const snapshot::Folders& files);

  enforcer::vm::PacketLink& host_;
  const enforcer::vm::GuestOrder& order_;
  std::string archive_;  // Of the snapshot that the run begins from, if it has private files.
  snapshot::PrivateFolders folders_;
  snapshot::PrivateFolders::Known known_;
  std::set<std::string> shared_;  // The digests of the contents that the host has too.
};

}  // namespace cordon::guest
