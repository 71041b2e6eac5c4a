// Copies what a paused sandbox has changed into new layers. A child process does the work, with the
// right to read the workload's files whatever their modes.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/snapshot/catalog.h"
#include "runtime-enforcer/services/snapshot/files/private_folders.h"

namespace cordon::snapshot {

struct CaptureJob {
  const Catalog& catalog;
  const std::vector<enforcer::MountStep>& steps;
  std::string changes;       // The run's folder in the store's `changes`.
  const Snapshot& origin;    // What the run began from. It may be empty.
  const Snapshot& previous;  // What it saved last, or else the same.
  const PrivateFolders& private_folders;
  // If the private folders are in a guest: what it has sent, and the most that they can hold.
  int archive = -1;
  uint64_t guest_bytes = 0;
  int memory = -1;  // A file in which one capture leaves the next the digests that it has computed.
  int caller = -1;  // The work is abandoned if this socket's peer hangs up.
  std::string work;  // An empty folder, for Catalog::Publish.
};

// The result has its folders, and in its summary the digest and the counts.
llvm::Expected<Snapshot> CaptureFiles(const CaptureJob& job);

}  // namespace cordon::snapshot
