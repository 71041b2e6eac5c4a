// The kernel's calls for making and attaching mounts, as init uses them. Nothing here allocates. A
// failure leaves errno set.
#pragma once

#include <sys/types.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <utility>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// An O_PATH handle of a path that passes no symbolic link.
UniqueFd OpenPath(int base, const char* path, uint64_t flags = 0);

// Only ever adds flags, so those that the host locked are kept.
bool Restrict(int tree, uint64_t flags, unsigned depth);

UniqueFd CloneTree(const UniqueFd& path, uint64_t flags);

// Options whose value is empty are left out, and those with none are flags.
UniqueFd NewFileSystem(const char* type,
                       std::initializer_list<std::pair<const char*, const char*>> options,
                       unsigned flags);

bool Attach(int tree, const UniqueFd& target);

// A number in decimal, for an option or a name.
class Decimal {
 public:
  explicit Decimal(uint64_t number) { std::to_chars(text_.data(), &text_.back(), number); }
  const char* c_str() const { return text_.data(); }

 private:
  std::array<char, 24> text_{};
};

// Names layers by descriptor, so that no byte of a path is overlayfs's syntax, and the workload's
// mountinfo tells nothing of the store.
class LayerNames {
 public:
  LayerNames(std::initializer_list<int> folders) {
    for (const int folder : folders) Add(folder);
  }
  void Add(int folder) {
    char* end = text_.data() + std::strlen(c_str());
    if (end != text_.data()) *end++ = ':';
    std::to_chars(::stpcpy(end, "/proc/self/fd/"), &text_.back(), folder);
  }
  const char* c_str() const { return text_.data(); }

 private:
  std::array<char, (kMaxSavedLayers + 2) * 26> text_{};
};

// The lower layers of a step's overlay, starting with those of its snapshot.
class LowerLayers {
 public:
  // The host's files must be in reach.
  bool OpenSaved(const MountStep& step);
  void Add(const UniqueFd& folder) { names_.Add(folder.get()); }
  const char* c_str() const { return names_.c_str(); }

 private:
  std::array<UniqueFd, kMaxSavedLayers> saved_;
  LayerNames names_{};
};

// An overlay whose writes go to `upper` in the attached `tmpfs`, which it makes with `mode`.
UniqueFd OverlayIn(int tmpfs, mode_t mode, const LowerLayers& lowers, unsigned flags);

}  // namespace cordon::enforcer
