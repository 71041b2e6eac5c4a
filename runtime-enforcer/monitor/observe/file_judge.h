// Predicts what the kernel will refuse, from the steps that built the sandbox. Mounts report no
// denial, and Landlock reports none to an ordinary user. Nothing is enforced here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime-enforcer/monitor/observe/live_view.h"
#include "runtime-enforcer/monitor/observe/path_calls.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

struct FileDenial {
  enum class Reason {
    kHidden,
    kProtected,
    kReadOnly,
    kNotMounted,
    kNoexec,
    kMountPoint,  // The kernel does not let it be removed or replaced.
    kNotOnPath,   // A program that only the caller's PATH leads to.
  };

  Reason reason;
  const MountStep& step;  // The cover or the mount that holds the path.
  std::string host_path;  // What a mount would have to show. Only for kNotMounted and kNotOnPath.
};

std::string_view ReasonName(FileDenial::Reason reason);

class FileJudge {
 public:
  // At level `process` the workload sees the host's root, and the steps are only Landlock's rules.
  // In a guest, whatever may be on the host is taken to be there.
  enum class Root { kOwn, kHosts, kInGuest };
  // Same contract as LiveView::TypeOf. It is asked only of the judged path and the folders above
  // it.
  using TypeOf = std::function<mode_t(const std::string&)>;

  FileJudge(const std::vector<MountStep>& steps, TypeOf type_of, Root root);

  std::optional<FileDenial> Judge(const Lookup& file, Intent intent) const;

  // Whether no rule refuses reading this path, whether or not it exists. It must pass no link.
  bool IsOpenToReading(std::string_view path) const;

 private:
  struct Place {
    const MountStep* mount = nullptr;
    const MountStep* cover = nullptr;
  };

  Place PlaceOf(std::string_view path) const;
  std::optional<FileDenial> JudgeProgramSearch(const std::string& path,
                                               const MountStep& mount) const;
  bool IsInOwnFolder(const std::string& path, const MountStep& mount) const;
  std::optional<FileDenial> JudgeUnmounted(const Lookup& file, Intent intent,
                                           const MountStep& mount) const;
  std::optional<FileDenial> JudgeWrite(const Lookup& file, Intent intent, const Place& place) const;

  std::unordered_map<std::string_view, Place> places_;
  std::unordered_set<std::string> folders_above_mounts_;
  TypeOf type_of_;
  Root root_;
};

// The S_IFMT bits of the host's file, or 0 if it is absent.
mode_t TypeOnHost(const std::string& path);

// Whether the step stands where the host has other files.
bool ReplacesHostFiles(const MountStep& step);

}  // namespace cordon::enforcer
