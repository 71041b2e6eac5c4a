#include "runtime-enforcer/sandbox/mount_calls.h"

#include <fcntl.h>
#include <sys/mount.h>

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

}  // namespace cordon::enforcer
