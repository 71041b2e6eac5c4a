#include "runtime-enforcer/sandbox/identity.h"

#include <algorithm>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

// Files of users that the sandbox does not map seem to belong to this id.
constexpr uint32_t kOverflowId = 65534;

std::vector<Mount>::iterator Find(std::vector<Mount>& mounts, const std::string& rest) {
  return std::ranges::find(mounts, Path{Path::Base::kRoot, rest}, &Mount::target);
}

void PutFile(const std::string& rest, std::string content, const Origin& origin,
             std::vector<Mount>& mounts) {
  if (const auto mount = Find(mounts, rest); mount != mounts.end()) {
    if (!IsBuiltIn(mount->origin)) return;
    mounts.erase(mount);
  }
  mounts.push_back({.kind = MountKind::kFile,
                    .target = {Path::Base::kRoot, rest},
                    .content = std::move(content),
                    .origin = origin});
}

// What is mounted from beneath the caller's home has moved, and a PATH that is passed follows it.
// Otherwise a system's program of the same name would be found in its place.
void MovePath(const Host& host, std::vector<EnvRule>& env) {
  const auto rule = std::ranges::find(env, "PATH", &EnvRule::name);
  const char* const path = std::getenv("PATH");
  if (rule == env.end() || rule->value || path == nullptr || host.home.size() < 2) return;
  std::vector<std::string> folders;
  for (const llvm::StringRef folder : llvm::split(path, ':')) {
    if (IsWithin(folder, host.home) && !IsWithin(folder, host.cwd))
      folders.push_back(Rebase(folder.str(), host.home, host.inner_home));
    folders.push_back(folder.str());
  }
  rule->value = llvm::join(folders, ":");
}

void ApplyUser(const Setting<User>& user, Host& host, std::vector<Mount>& mounts,
               std::vector<EnvRule>& env) {
  host.inner_home = HomeOf(user.value);
  if (host.inner_home != host.home) MovePath(host, env);
  std::string passwd;
  std::string group;
  for (const User& entry : {user.value, User{"root", 0}, User{"nobody", kOverflowId}}) {
    if (!passwd.empty() && (entry.name == user.value.name || entry.uid == user.value.uid)) continue;
    const std::string id = std::to_string(entry.uid);
    passwd +=
        llvm::join_items(':', entry.name, "x", id, id, entry.name, HomeOf(entry), "/bin/sh\n");
    group += llvm::join_items(':', entry.name, "x", id, "\n");
  }
  PutFile("etc/passwd", passwd, user.origin, mounts);
  PutFile("etc/group", group, user.origin, mounts);

  for (const auto& [name, value] : {std::pair{"HOME", host.inner_home},
                                    {"USER", user.value.name},
                                    {"LOGNAME", user.value.name}}) {
    const auto rule = std::ranges::find(env, name, &EnvRule::name);
    if (rule == env.end()) {
      env.push_back({name, value, user.origin});
    } else if (!rule->value) {
      rule->value = value;
    }
  }
}

}  // namespace

std::string HomeOf(const User& user) {
  return user.name == "root" ? "/root" : "/home/" + user.name;
}

void ApplyIdentity(const Policy& policy, Host& host, std::vector<Mount>& mounts,
                   std::vector<EnvRule>& env) {
  if (policy.user) ApplyUser(*policy.user, host, mounts, env);
  if (const auto& name = policy.hostname) {
    PutFile("etc/hosts", "127.0.0.1 localhost " + name->value + "\n::1 localhost\n", name->origin,
            mounts);
  }
}

}  // namespace cordon::enforcer
