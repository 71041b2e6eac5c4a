// Decides a stopped call by the covers that its names have. It gives the answer that the kernel
// would give under a cover, also where the mount is missing: for a name that does not exist yet,
// and for a file that the host has only just put there.
#pragma once

#include "runtime-enforcer/monitor/covers/live_covers.h"
#include "runtime-enforcer/monitor/observe/name_gate.h"

namespace cordon::enforcer {

class CallGate {
 public:
  explicit CallGate(LiveCovers& covers) : covers_(covers), own_(covers.own()) {}

  llvm::Expected<GateAnswer> Admit(const NamedCall& call);

 private:
  llvm::Expected<GateAnswer> AdmitFile(const NamedCall& call, const NamedFile& file);
  GateAnswer AdmitHidden(const NamedCall& call, const NamedFile& file, const NamedCover& named);
  GateAnswer AdmitProtected(const NamedFile& file, const NamedCover& named);
  llvm::Expected<GateAnswer> AdmitGitFile(const NamedCall& call, const NamedFile& file,
                                          const MountStep& cover);
  bool ReplacesConfig(const NamedCall& call, const NamedFile& file, const MountStep& cover) const;
  llvm::Expected<GateAnswer> AdmitConfig(const NamedCall& call, const MountStep& cover);
  GateAnswer Await(const MountStep& cover, const NamedFile& file);
  GateAnswer Refuse(const MountStep& cover, const NamedFile& file);
  GateAnswer Remove(const MountStep& cover);
  llvm::Expected<std::optional<GateAnswer>> AdmitRewrite(const NamedCall& call,
                                                         const NamedFile& file,
                                                         const NamedCover& named);
  bool IsUnchangedSecret(const NamedFile& file, const NamedCover& named) const;
  void NoteArrival(const NamedCall& call, const NamedFile& from, const NamedFile& to);
  mode_t TypeOf(const std::string& path) const;

  LiveCovers& covers_;
  OwnNames& own_;
};

}  // namespace cordon::enforcer
