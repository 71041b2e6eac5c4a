// Answers the questions of the porter's file server with the gate of the covers, and journals the
// refusals that the guest cannot foresee.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/monitor/covers/cover_service.h"
#include "runtime-enforcer/monitor/observe/file_log.h"
#include "runtime-enforcer/protocols/link.h"
#include "runtime-enforcer/protocols/microvm/name_protocol.h"

namespace cordon::enforcer {

class PorterGate final : public Service {
 public:
  PorterGate(CoverService& covers, UniqueFd server, const std::vector<MountStep>& guest_view,
             FileAudit depth, FileAdvisor advisor);

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override { return files_.Summary(); }

 private:
  llvm::Expected<vm::NameAnswer> Decide(const vm::NameQuestion& question);
  llvm::Error Record(const NamedCall& call, const GateAnswer& answer);

  CoverService& covers_;
  Link<vm::NameAnswerer> server_;
  std::set<std::string> guests_covers_;  // The guest reports what these refuse.
  FileAudit depth_;
  LiveRun* run_ = nullptr;
  FileLog files_;
};

}  // namespace cordon::enforcer
