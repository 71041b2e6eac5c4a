// What levels `namespace` and `process` share: Cordon itself holds the workload, on the host's
// kernel, under its own filter and monitor.
#pragma once

#include <signal.h>

#include <memory>
#include <vector>

#include "compiler/policy/plan.h"
#include "runtime-enforcer/levels/level.h"
#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/sandbox.h"

namespace cordon::enforcer {

class CoverService;
class Tripwire;

class HostLevel : public Level {
 public:
  explicit HostLevel(const sigset_t& signal_mask);
  ~HostLevel() override;

  llvm::Error Prepare(const Job& job, Setup& setup, Services& services) final;
  LevelResult Run(Session& session) final;

 protected:
  // Fills in `launch`'s mode and mounts, and whatever else is the level's own.
  virtual llvm::Error Confine(const Job& job, Setup& setup, Host& host, Services& services,
                              LaunchSpec& launch) = 0;
  virtual std::vector<SyscallRule> Guards(const LaunchSpec& /*launch*/) const { return {}; }
  virtual CoverService* Covers() const { return nullptr; }
  virtual CallBroker Broker(const LaunchSpec& /*launch*/) const { return nullptr; }

 private:
  // Returns the guards that stop what the observer must see.
  llvm::Expected<std::vector<SyscallRule>> AddObserver(const Job& job,
                                                       const std::string& callers_home,
                                                       const Host& host, Services& services);
  llvm::Error ResolveProcess(const Job& job, const Setup& setup, const Host& host);
  void Describe(const Job& job, audit::RunStart& start) const;

  Plan plan_;
  LaunchSpec launch_;
  CallObserver* observer_ = nullptr;
  CallAmender* amender_ = nullptr;
  std::unique_ptr<Tripwire> tripwire_;
  std::unique_ptr<Sandbox> sandbox_;
};

}  // namespace cordon::enforcer
