#include "runtime-enforcer/services/limits/systemd_scope.h"

#include <sys/xattr.h>

#include <cstdlib>
#include <vector>

#include <llvm/Support/Path.h>

#include "runtime-enforcer/services/limits/cgroup.h"
#include "runtime-enforcer/services/limits/own_cgroups.h"
#include "support/child_process.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr int kPatienceMilliseconds = 20'000;

// All that busctl needs of the environment. Under su or cron, neither variable is set.
Variables BusVariables() {
  if (const char* const address = std::getenv("DBUS_SESSION_BUS_ADDRESS"))
    return {{"DBUS_SESSION_BUS_ADDRESS", address}};
  const char* const folder = std::getenv("XDG_RUNTIME_DIR");
  return {
      {"XDG_RUNTIME_DIR", folder != nullptr ? folder : "/run/user/" + std::to_string(::geteuid())}};
}

// The slice that holds `own`, or "". Fails if moving there would escape one of the caller's limits.
llvm::Expected<std::string> SliceToStayIn(const std::string& own) {
  for (llvm::StringRef group = own; group.size() > 1; group = llvm::sys::path::parent_path(group)) {
    if (EndsWith(group, ".slice")) return llvm::sys::path::filename(group).str();
    for (const char* const file : {"memory.max", "cpu.max", "io.max"}) {
      const std::vector<std::string> words = ReadWords(group.str(), file);
      if (!words.empty() && words.front() != "max")
        return MakeError("a scope would escape " + Quoted((group + "/" + file).str()));
    }
  }
  return "";
}

}  // namespace

bool HostRunsSystemd() { return ::access("/run/systemd/system", F_OK) == 0; }

bool IsDelegated(const std::string& group) {
  for (const char* const name : {"user.delegate", "trusted.delegate"}) {
    char value = 0;
    if (::getxattr(group.c_str(), name, &value, 1) == 1 && value == '1') return true;
  }
  return false;
}

llvm::Expected<std::string> EnterScope(const std::string& own) {
  CORDON_ASSIGN(const std::string slice, SliceToStayIn(own));
  const bool is_root = ::geteuid() == 0;
  const std::string unit = NewCgroupName() + ".scope";
  std::vector<std::vector<std::string>> properties = {
      {"Description", "s", "Cordon run"},
      {"PIDs", "au", "1", std::to_string(::getpid())},
      {"Delegate", "b", "true"},
      {"CollectMode", "s", "inactive-or-failed"}};
  if (is_root && !slice.empty() && own.find("/user@") == std::string::npos)
    properties.push_back({"Slice", "s", slice});

  std::vector<std::string> words = {"busctl",
                                    is_root ? "--system" : "--user",
                                    "--quiet",
                                    "--timeout=" + std::to_string(kPatienceMilliseconds) + "ms",
                                    "--",
                                    "call",
                                    "org.freedesktop.systemd1",
                                    "/org/freedesktop/systemd1",
                                    "org.freedesktop.systemd1.Manager",
                                    "StartTransientUnit",
                                    "ssa(sv)a(sa(sv))",
                                    unit,
                                    "fail",
                                    std::to_string(properties.size())};
  for (const auto& property : properties)
    words.insert(words.end(), property.begin(), property.end());
  words.emplace_back("0");
  CORDON_ASSIGN(const Captured busctl, Capture(words, {.environment = BusVariables()}));
  if (!busctl.ok()) return MakeError(Printable(llvm::StringRef(busctl.err).trim()));

  // The call only queues a job.
  constexpr int kPauseMilliseconds = 2;
  for (int waited = 0; waited < kPatienceMilliseconds; waited += kPauseMilliseconds) {
    CORDON_ASSIGN(const OwnCgroups now, OwnCgroups::Read());
    if (now.v2.ends_with("/" + unit)) return now.v2;
    ::usleep(kPauseMilliseconds * 1000);
  }
  return MakeError("systemd did not start " + unit + "; its journal says why");
}

}  // namespace cordon::enforcer
