// Predicts what the kernel will refuse, from the steps that built the sandbox. Mounts report no
// denial, and Landlock reports none to an ordinary user. Nothing is enforced here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime-enforcer/monitor/observe/live_view.h"
#include "runtime-enforcer/monitor/observe/path_calls.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

struct FileDenial {
  enum class Reason { kHidden, kProtected, kReadOnly, kNotMounted, kNoexec };

  Reason reason;
  const MountStep& step;  // The cover or the mount that holds the path.
  std::string host_path;  // What a mount would have to show. Only for kNotMounted.
};

std::string_view ReasonName(FileDenial::Reason reason);

class FileJudge {
 public:
  // At level `process` the workload sees the host's root, and the steps are only Landlock's rules.
  // In a guest, whatever may be on the host is taken to be there.
  enum class Root { kOwn, kHosts, kInGuest };
  // As LiveView's. It is asked only of the path that is judged, and of its folder.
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
  std::optional<FileDenial> JudgeUnmounted(const Lookup& file, Intent intent,
                                           const MountStep& mount) const;
  std::optional<FileDenial> JudgeWrite(const Lookup& file, Intent intent, const Place& place) const;

  std::unordered_map<std::string_view, Place> places_;
  TypeOf type_of_;
  Root root_;
};

// What to change in the policy so that the access would succeed.
std::string FileRemedy(const FileDenial& denial, const std::string& path, Intent intent);

}  // namespace cordon::enforcer
