// Says what to do about a refused file access. The workload chooses what it tries, so it must not
// be able to make Cordon offer a line that hands over a credential or a way to change the host.
#pragma once

#include <memory>
#include <string>

#include "compiler/policy/file_evaluate.h"
#include "runtime-enforcer/monitor/observe/file_judge.h"

namespace cordon::enforcer {

struct Advice {
  std::string text;
  bool is_fix = false;  // It names a change to the policy that makes the attempt work.
};

class FileAdvisor {
 public:
  FileAdvisor() = default;  // For a guest, which leaves the advice to the host.
  // `policy` must outlive it. `home` is the caller's.
  FileAdvisor(const Policy& policy, const std::string& home, bool has_network);

  Advice Advise(const FileDenial& denial, const std::string& path, Intent intent);

  const std::string& home() const { return home_; }
  bool has_network() const { return has_network_; }

 private:
  // `source` is the host's path that a mount at `target` would show.
  Advice Grant(const std::string& source, const std::string& target, const std::string& path,
               Intent intent);
  std::string Objection(const std::string& source, Intent intent) const;
  // One that a mount of the host's `folder` would show. Empty if none is found.
  std::string CredentialIn(const std::string& folder);
  const FileView::Pattern* CoverOf(const std::string& path, Intent intent);

  const Policy* policy_ = nullptr;
  std::string home_ = "/";
  bool has_network_ = false;
  std::shared_ptr<const FileView> view_;  // Made when it is first needed.
};

}  // namespace cordon::enforcer
