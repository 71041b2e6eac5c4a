// A user with a folder, a home and a store of their own, who runs the built `cordon`.
#pragma once

#include <string>
#include <vector>

#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::testing {

using Words = std::vector<std::string>;

class Site {
 public:
  // When the tests run as root, the test case runs twice: as root, and as an ordinary user.
  static Site ForEachUser();
  static Site ForThisUser() { return Site(::geteuid()); }
  // This user, or an ordinary one when the tests run as root.
  static Site ForOrdinaryUser();

  bool is_root() const { return user_ == 0; }
  uid_t user() const { return user_; }

  // Within the folder where `cordon` is run.
  std::string operator/(const std::string& name) const { return scratch_ / ("work/" + name); }
  std::string Write(const std::string& name, const std::string& content) const;
  std::string Outside(const std::string& name) const { return scratch_ / name; }

  // Writes p.cordon: `body`, from line 2, on top of std.base at level namespace, with /probe.
  void Policy(const std::string& body) const;

  // The whole command line that runs `command` under p.cordon.
  Words RunLine(const Words& command, const Words& flags = {}) const;

  ProcessResult Run(const Words& command, const Words& flags = {}) const;
  ProcessResult Shell(const std::string& script) const { return Run({"sh", "-c", script}); }
  // Runs a script on the host, where $0 is `cordon` and `run` is `$0 run -p p.cordon --`.
  ProcessResult Script(const std::string& script) const;
  // Like Shell, in a mount namespace of its own where `setup` has run first.
  ProcessResult ShellAfterMounting(const std::string& setup, const std::string& script) const;
  // What /probe answers, without the newline.
  std::string Probe(const std::string& how, const std::vector<uint64_t>& numbers) const;

  ProcessResult Cordon(Words arguments) const;

  // For each of the last run's events of one kind, these fields joined by spaces.
  Words Events(const Words& fields = {"verdict", "target", "rule"},
               const std::string& kind = "syscall") const;
  // The value at a JSON pointer in the predicate of the last run's record.
  std::string Record(const std::string& pointer) const;

  ProcessOptions options;

 private:
  explicit Site(uid_t user);

  Scratch scratch_;
  uid_t user_;
};

// Whether any process on the host has `marker` among its arguments.
bool IsRunning(const std::string& marker);

}  // namespace cordon::testing
