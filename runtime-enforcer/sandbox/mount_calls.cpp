#include "runtime-enforcer/sandbox/mount_calls.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/folders.h"

namespace cordon::enforcer {

UniqueFd OpenPath(int base, const char* path, uint64_t flags) {
  return OpenStrictly(base, path, O_PATH | flags);
}

bool Restrict(int tree, uint64_t flags, unsigned depth) {
  mount_attr attributes{.attr_set = flags};
  return ::mount_setattr(tree, "", AT_EMPTY_PATH | depth, &attributes, sizeof attributes) == 0;
}

UniqueFd CloneTree(const UniqueFd& path, uint64_t flags) {
  if (!path) return {};
  UniqueFd tree(::open_tree(path.get(), "",
                            OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  return tree && Restrict(tree.get(), flags, AT_RECURSIVE) ? std::move(tree) : UniqueFd();
}

UniqueFd NewFileSystem(const char* type,
                       std::initializer_list<std::pair<const char*, const char*>> options,
                       unsigned flags) {
  const UniqueFd context(::fsopen(type, FSOPEN_CLOEXEC));
  if (!context) return {};
  for (const auto& [key, value] : options) {
    if (value != nullptr && *value == '\0') continue;
    const unsigned command = value == nullptr ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING;
    if (::fsconfig(context.get(), command, key, value, 0) != 0) return {};
  }
  if (::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return {};
  return UniqueFd(::fsmount(context.get(), FSMOUNT_CLOEXEC, flags));
}

bool Attach(int tree, const UniqueFd& target) {
  return tree >= 0 && target &&
         ::move_mount(tree, "", target.get(), "",
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

bool LowerLayers::OpenSaved(const MountStep& step) {
  for (size_t i = 0; i < step.saved_layers.size(); ++i) {
    saved_.at(i) = OpenPath(AT_FDCWD, step.saved_layers[i].c_str());
    if (!saved_[i]) return false;
    Add(saved_[i]);
  }
  return true;
}

UniqueFd OverlayIn(int tmpfs, mode_t mode, const LowerLayers& lowers, unsigned flags) {
  if (::mkdirat(tmpfs, "upper", mode) != 0 || ::mkdirat(tmpfs, "work", 0700) != 0) return {};
  const UniqueFd upper = OpenPath(tmpfs, "upper");
  const UniqueFd work = OpenPath(tmpfs, "work");
  // With `xino`, the kernel would log a line for each run.
  return NewFileSystem("overlay",
                       {{"lowerdir", lowers.c_str()},
                        {"upperdir", LayerNames{upper.get()}.c_str()},
                        {"workdir", LayerNames{work.get()}.c_str()},
                        {"userxattr", nullptr},
                        {"uuid", "off"},
                        {"xino", "off"}},
                       flags | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

}  // namespace cordon::enforcer
