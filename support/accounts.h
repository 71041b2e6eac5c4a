// Users' names and home folders. The C library's name service is never called: it would load the
// host's modules into this process, which the monitor must not hold and a static build cannot run.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace cordon {

struct Account {
  std::string name;
  std::string home;
};

// Reads only /etc/passwd, so it never waits for a directory server.
std::optional<Account> LocalAccount(uid_t uid);

// The effective user's account. If /etc/passwd does not list the user, getent asks the name
// service.
std::optional<Account> OwnAccount();

// HOME, or else the home of OwnAccount. Empty if neither is an absolute path.
std::string HomeFolder();

}  // namespace cordon
