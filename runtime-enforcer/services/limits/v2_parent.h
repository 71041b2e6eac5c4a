// The cgroup v2 group beneath which a run's own is made.
//
// Apart from the root, a group can give controllers to its children only while it holds no process.
// So the monitor needs a group to itself, and moves itself into a leaf. It moves no other process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/services/limits/cgroup.h"

namespace cordon::enforcer {

class V2Parent {
 public:
  // `own` is this process's group. To be called before it has children. An error includes the fix.
  static llvm::Expected<std::unique_ptr<V2Parent>> Find(const std::string& own);

  V2Parent(const V2Parent&) = delete;
  V2Parent& operator=(const V2Parent&) = delete;
  ~V2Parent();  // Restores the group that this process moved out of.

  const std::string& path() const { return path_; }
  bool is_scope() const { return is_scope_; }

  llvm::Error Enable(const std::string& controller);

 private:
  explicit V2Parent(std::string path) : path_(std::move(path)) {}

  std::string path_;
  bool is_scope_ = false;
  std::unique_ptr<Cgroup> leaf_;
  std::vector<std::string> enabled_;
};

}  // namespace cordon::enforcer
