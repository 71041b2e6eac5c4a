// Cordon installed inside the sandbox's writable workspace, in each layout that an installer makes.
// packaging/sdk/job.sh does the same with what pip and npm really install.
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

struct Layout {
  std::string prefix;   // Gets bin/cordon and libexec/cordon.
  std::string arrange;  // Makes the rest, where $launcher is the Python package's command.
  std::string command;
  Words held;
  std::string allowed;
};

void Install(const Site& site, const std::string& prefix, const std::string& arrange) {
  site.Write("launcher", Read(SourcePath("packaging/sdk/launcher.sh")));
  site.Policy(R"(workdir "/w"; mounts { write "." at "/w" })");
  const ProcessResult result = site.Script(
      "set -e; chmod +x launcher; launcher=$PWD/launcher; prefix=" + prefix +
      "; mkdir -p $prefix/bin; cp $0 $prefix/bin; cp -r ../libexec $prefix; " + arrange);
  INFO(result.err);
  REQUIRE(result.status == 0);
}

TEST_CASE("a workload cannot change the Cordon that lies in its workspace, or what loads it") {
  const std::string site_packages = ".venv/lib/python3.11/site-packages";
  const std::string store = "node_modules/.pnpm/cordon@0/node_modules/cordon";
  const Layout layout = GENERATE_COPY(values<Layout>({
      {"tools", "", "tools/bin/cordon", {"mv tools other"}, "touch tools/bin/other"},
      {site_packages + "/cordon/_programs",
       "mkdir .venv/bin; cp $launcher .venv/bin/cordon; touch .venv/pyvenv.cfg; ln -s lib "
       ".venv/lib64",
       ".venv/bin/cordon",
       {"touch " + site_packages + "/cordon/__init__.py", "touch " + site_packages + "/a.pth",
        "touch .venv/bin/python", "echo >> .venv/pyvenv.cfg", "rm .venv/lib64", "mv .venv other"},
       "mkdir -p .other/lib"},
      {"vendor/cordon/_programs",
       "mkdir vendor/bin; cp $launcher vendor/bin/cordon",
       "vendor/bin/cordon",
       {"touch vendor/cordon/__init__.py"},
       "mkdir vendor/other"},
      {store + "/_programs",
       "touch $prefix/../package.json; ln -s $PWD/" + store +
           " node_modules; mkdir node_modules/.bin; "
           "ln -s ../cordon/_programs/bin/cordon node_modules/.bin",
       "node_modules/.bin/cordon",
       {"touch " + store + "/index.js", "rm node_modules/cordon", "mv node_modules other"},
       "mkdir node_modules/other; touch node_modules/.bin/other"},
  }));
  CAPTURE(layout.prefix);
  const Site site = Site::ForOrdinaryUser();
  Install(site, layout.prefix, layout.arrange);
  Words changes = {"rm " + layout.command, "rm " + layout.prefix + "/bin/cordon",
                   "echo >> " + layout.prefix + "/libexec/cordon/gateway",
                   "mv " + layout.prefix + "/libexec " + layout.prefix + "/other"};
  changes.insert(changes.end(), layout.held.begin(), layout.held.end());
  std::string script;
  for (const std::string& change : changes)
    script += "(" + change + ") && echo \"done: " + change + "\"\n";
  site.Write("script", script + "set -e; " + layout.allowed + "; echo allowed\n");

  const ProcessResult run = site.Script(layout.command + " run -p p.cordon -- sh script");
  CHECK(run.out == "allowed\n");
  CHECK_THAT(run.err, Has("no rule can allow it: it is the sandbox's or Cordon's own"));
  CHECK_THAT(site.Script(layout.command + " explain p.cordon write /w/" + layout.prefix +
                         "/libexec/cordon/gateway")
                 .out,
             Has("as Cordon's or a policy's own file"));
}

TEST_CASE("a run watches no folder for an installation that it can only read") {
  const Site site = Site::ForOrdinaryUser();
  Install(site, "tools", "");
  const auto watches = [&](const std::string& mount) {
    site.Policy("mounts { " + mount + R"( "tools" at "/tools" })");
    const ProcessResult run = site.Script(
        "strace -o trace -e inotify_init1 tools/bin/cordon run -p p.cordon -- echo ran");
    CHECK(run.out == "ran\n");
    return Read(site / "trace").find("inotify_init1") != std::string::npos;
  };
  CHECK(watches("write"));
  CHECK_FALSE(watches("read"));
}

TEST_CASE("programs that a workload adds beside an installation are never taken for Cordon's") {
  const Site site = Site::ForOrdinaryUser();
  Install(site, "vendor/cordon/_programs",
          "mkdir vendor/bin; cp $launcher vendor/bin/cordon; cp -r $prefix tools");
  site.Write("plant", R"(for file in tools/bin/libexec/cordon/admit tools/cordon \
      vendor/lib/python3/site-packages/cordon/_programs/bin/cordon; do
    mkdir -p ${file%/*}; printf '#!/bin/sh\ntouch escaped\n' > $file; chmod +x $file
  done)");
  REQUIRE(site.Script("tools/bin/cordon run -p p.cordon -- sh -e plant").status == 0);

  site.Policy("");  // Not in the plan cache, so `admit` has to start.
  CHECK(site.Script("tools/bin/cordon run -p p.cordon -- echo ran").out == "ran\n");
  const ProcessResult learn = site.Script("tools/bin/cordon learn -- true");
  CHECK_THAT(learn.err, Has("remove the one that is not Cordon's"));
  CHECK_THAT(site.Script("vendor/bin/cordon --version").err, Has("exist; remove one"));
  CHECK(site.Script("test -e escaped").status == 1);
}

}  // namespace
}  // namespace cordon::testing
