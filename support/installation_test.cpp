#include "support/installation.h"

#include <cstdlib>

#include "support/scope_exit.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using Paths = std::vector<std::string>;

TEST_CASE("a command's installation is its links, its package and its interpreter") {
  const testing::Scratch scratch;
  const std::string home = scratch / "home";
  const std::string project = home + "/project";
  REQUIRE(testing::Run({"sh", "-ec", R"(mkdir -p home/project/bin; cd home
      mkdir -p .local/bin .local/lib/node_modules/tool/bin runtimes/v1/bin .state
      script() { printf '#!%s\n' "$2" > "$1"; chmod +x "$1"; }
      script .local/lib/node_modules/tool/bin/cli.js '/usr/bin/env -S A=1 runtime --flag'
      ln -s ../lib/node_modules/tool/bin/cli.js .local/bin/tool
      script runtimes/v1/bin/runtime /bin/sh; script runtimes/v1/bin/ls /bin/sh
      script loose /bin/sh; script .state/loose /bin/sh; script runtimes/v1/bin/again "$PWD/runtimes/v1/bin/again"
      ln -s "$PWD/runtimes/v1/bin/runtime" project/bin/planted)"},
                       {.cwd = scratch / ""})
              .status == 0);
  const Variables before = OwnVariables();
  const ScopeExit restore([&] {
    for (const auto& [name, value] : before) ::setenv(name.c_str(), value.c_str(), 1);
  });
  ::setenv("HOME", home.c_str(), 1);
  ::setenv("PATH", (home + "/runtimes/v1/bin:" + home + "/.local/bin/:/usr/bin:/bin").c_str(), 1);
  const auto find = [&](const std::string& command) { return *FindInstallation(command, project); };

  CHECK(find("tool").parts ==
        Paths{home + "/.local/bin", home + "/.local/lib/node_modules", home + "/runtimes/v1"});
  CHECK(find("tool").search == Paths{home + "/runtimes/v1/bin", home + "/.local/bin"});
  CHECK(find("ls").programs.front() == home + "/runtimes/v1/bin/ls");
  CHECK(find("cat").parts.empty());
  CHECK(find("cat").search.empty());
  CHECK(find("../loose").parts == Paths{home + "/loose"});
  CHECK(find("../.state/loose").parts == Paths{home + "/.state/loose"});
  CHECK(find("again").parts == Paths{home + "/runtimes/v1"});
  CHECK(find("bin/planted").parts.empty());
  CHECK_FALSE(FindInstallation("absent", project));
}

}  // namespace
}  // namespace cordon
