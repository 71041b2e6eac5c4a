#include "support/accounts.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "support/child_process.h"

namespace cordon {
namespace {

using AccountList = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

std::optional<Account> FindAccount(const AccountList& list, uid_t uid) {
  std::array<char, 4096> buffer;
  passwd entry;
  passwd* found = nullptr;
  while (list && ::fgetpwent_r(list.get(), &entry, buffer.data(), buffer.size(), &found) == 0) {
    if (entry.pw_uid == uid) return Account{entry.pw_name, entry.pw_dir};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Account> LocalAccount(uid_t uid) {
  return FindAccount({std::fopen("/etc/passwd", "re"), std::fclose}, uid);
}

std::optional<Account> OwnAccount() {
  const uid_t uid = ::geteuid();
  if (std::optional<Account> local = LocalAccount(uid)) return local;
  std::optional<Captured> getent = ToOptional(Capture({"getent", "passwd", std::to_string(uid)}));
  if (!getent || !getent->ok()) return std::nullopt;
  return FindAccount({::fmemopen(getent->out.data(), getent->out.size(), "r"), std::fclose}, uid);
}

std::string HomeFolder() {
  if (const char* const home = std::getenv("HOME"); home != nullptr && *home == '/') return home;
  const std::string home = OwnAccount().value_or(Account()).home;
  return home.starts_with('/') ? home : "";
}

}  // namespace cordon
