// The cgroups that hold one workload: one on v2, and one for each v1 hierarchy that a limit needs.
// The monitor and init stay outside, so that no limit can starve or kill them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/services/limits/cgroup.h"
#include "runtime-enforcer/services/limits/v2_parent.h"

namespace cordon::enforcer {

inline constexpr std::string_view kIoOnV1 =
    "cgroup v1 slows reads and direct writes, but not writes through the page cache; boot with "
    "systemd.unified_cgroup_hierarchy=1 for v2";

// A limit that this host cannot enforce.
struct Shortfall {
  Feature feature;
  std::string statement;  // "memory"
  Origin origin;
  std::string problem;  // Includes the fix.
};

// What the kernel has counted. A figure is absent if no limit needed its controller.
struct GroupUse {
  std::optional<uint64_t> memory_bytes;
  std::optional<uint64_t> peak_memory_bytes;
  std::optional<uint64_t> swap_bytes;
  std::optional<uint64_t> peak_pids;
  std::optional<uint64_t> read_bytes;
  std::optional<uint64_t> written_bytes;
  std::optional<uint64_t> throttled_us;
};

struct GroupHits {
  uint64_t memory_kills = 0;
  uint64_t refused_forks = 0;
  uint64_t throttled_periods = 0;
};

class RunGroup {
 public:
  // Applies what it can of `limits`, and sweeps up after runs that were killed. To be called before
  // this process has children, because on v2 it may have to move.
  static llvm::Expected<std::unique_ptr<RunGroup>> Make(const Limits& limits);

  const std::vector<Shortfall>& shortfalls() const { return shortfalls_; }

  // Returns the cgroup version that enforces a controller's limit: 1 or 2, or 0 if none does.
  // `controller` is its v2 name.
  int VersionOf(const std::string& controller) const;
  // "v2", "v2-systemd-scope", "v1" or "v1+v2". Empty if no limit is enforced.
  std::string Mechanism() const;

  // A process must join in both ways. One with a single thread joins the v1 groups by itself,
  // without allocating, which spares the kernel a wait of many milliseconds.
  std::vector<int> SelfDescriptors() const;
  bool JoinV1() const;
  llvm::Error AddToV2(pid_t process) const;

  // A group that the workload is in.
  struct View {
    std::string name;  // Of its hierarchy. Empty for v2.
    std::string folder;
    bool is_runs = false;  // Otherwise it is the caller's.
  };
  // What a runtime needs in order to find `memory` and `cpu`. None if neither is held.
  std::vector<View> Views() const;

  GroupUse Use() const;
  // Fails if somebody has taken a controller away.
  llvm::Expected<GroupHits> Hits() const;

 private:
  struct Place {
    std::string folder;
    int version = 0;
  };
  class Builder;

  RunGroup() = default;
  Place PlaceOf(const std::string& controller) const;

  std::unique_ptr<V2Parent> v2_parent_;  // Outlives the group beneath it.
  std::unique_ptr<Cgroup> v2_;
  std::map<std::string, std::unique_ptr<Cgroup>> v1_;  // By parent.
  std::map<std::string, std::string> callers_v1_;      // By controller.
  std::vector<UniqueFd> v1_tasks_;
  std::map<std::string, Place> places_;
  std::vector<Shortfall> shortfalls_;
  uint64_t memory_limit_ = 0;
};

}  // namespace cordon::enforcer
