// `hide`, `protect` and Cordon's own files, on the real kernel.
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

void CheckAllFail(const Site& site, const Words& commands) {
  for (const std::string& command : commands) {
    CAPTURE(command);
    CHECK(site.Shell("cd /w; { " + command + "; } || echo held").out == "held\n");
  }
}

TEST_CASE("the store is out of reach through every mount of it") {
  Site site = Site::ForEachUser();
  site.Write("alias/keep", "");
  site.Write("state/keep", "");
  site.options.env["CORDON_HOME"] = site / "state/store";
  site.Policy(R"(mounts { write "." at "/w"; read "state" at "/r" })");
  const ProcessResult run = site.ShellAfterMounting("mount --bind state alias", R"(
    for store in /w/state/store /r/store /w/alias/store; do
      cat $store/keys/signing.pub || mkdir $store/new || echo held
    done
    mv /w/state /w/moved || echo pinned)");
  CHECK(run.out == "held\nheld\nheld\npinned\n");
  CHECK(fs::exists(site / "state/store/keys/signing.pub"));
}

TEST_CASE("a policy's own files cannot be changed, replaced or moved aside") {
  const Site site = Site::ForEachUser();
  site.Write("team/real.cordon", R"(policy team { mounts { write "." at "/w" } })");
  fs::create_symlink("team/real.cordon", site / "link.cordon");
  site.Write("p.cordon",
             "use \"link.cordon\"\npolicy p extends std.base, team { isolation namespace }");
  for (const char* const change :
       {"echo >> p.cordon", "rm p.cordon", "echo >> team/real.cordon", "rm link.cordon",
        "mv team moved", "ln p.cordon hard", "touch new && mv new p.cordon"}) {
    CAPTURE(change);
    CHECK(site.Shell(std::string(change) + " || echo held").out == "held\n");
  }
  CHECK(site.Shell("touch team/other && echo made").out == "made\n");
}

TEST_CASE("a cover under an inherited write holds, however it is approached") {
  const Site site = Site::ForEachUser();
  site.Write("w/conf/.env", "made up\n");
  site.Write("w/conf/Makefile", "all:\n");
  site.Write("w/conf/open", "open\n");
  site.Write("p.cordon", R"(
    policy parent { mounts { write "w" at "/w"; write "w/conf" at "/again"; write "w/conf/.env" at "/one" } }
    main policy p extends std.base, parent {
      isolation namespace
      mounts { hide "/w/conf/.env"; protect "/w/conf/Makefile" }
    })");
  CheckAllFail(
      site, {"cat conf/.env", "cat /again/.env", "cat /one", "echo > /one", "cat conf/../conf/.env",
             "cat /proc/self/root/w/conf/.env", "ln -sf conf/.env soft && cat soft",
             "ln conf/.env conf/hard", "mv conf/.env conf/moved", "mv conf moved", "rm conf/.env",
             "echo >> conf/Makefile", "echo >> /again/Makefile", "chmod 777 conf/Makefile",
             "ln conf/Makefile conf/hard", "touch conf/new && mv conf/new conf/Makefile"});
  CHECK(site.Shell("cd /w/conf; echo more >> open; cat open Makefile").out == "open\nmore\nall:\n");
  CHECK(Read(site / "w/conf/.env") == "made up\n");
  CHECK_THAT(site.Record("/mounts"),
             Has(R"({"kind":"hide","rule":"p.cordon:5","target":"/again/.env"})"));
}

TEST_CASE("nothing under a hidden folder can be read or seem to be written") {
  const Site site = Site::ForEachUser();
  site.Write("w/keys/sub/a", "made up\n");
  site.Write("other/b", "made up\n");
  site.Policy(R"(mounts { write "w" at "/w"; read "w/keys/sub" at "/part"; hide "/w/keys"
    write "other" at "/w/keys/sub"; read "other" at "/other" })");
  CheckAllFail(site, {"ls keys", "cat keys/sub/a", "cat /part/a", "cat /other/b", "touch keys/new",
                      "chmod 700 keys"});
  CHECK_FALSE(fs::exists(site / "w/keys/new"));
}

TEST_CASE("a protected folder is read-only throughout") {
  const Site site = Site::ForEachUser();
  site.Write("w/ci/sub/a", "kept\n");
  site.Write("other/b", "");
  site.Policy(
      R"(mounts { write "w" at "/w"; write "other" at "/w/ci/sub"; write "w/ci/sub" at "/part"; protect "/w/ci" })");
  CheckAllFail(site, {"touch ci/new", "touch ci/sub/new", "rm /part/a", "mv ci moved"});
  CHECK(site.Run({"cat", "/part/a"}).out == "kept\n");
}

TEST_CASE("globs match dot files and any depth, and a param is never glob syntax") {
  const Site site = Site::ForEachUser();
  for (const std::string name : {"a.pem", ".b.pem", "x/y/c.pem", "x/d.key", "x/y/e.key", "x/y/id",
                                 "[v]1", "v1", "f.pem.txt"}) {
    site.Write("w/" + name, name + "\n");
  }
  fs::create_directory_symlink(".", site / "w/loop");
  site.Write("p.cordon", R"(param name = "[v]1"
    policy p extends std.base {
      isolation namespace
      mounts { read "w" at "/w"; hide "/w/**/*.pem", "/w/*/*.key", "/**/y/id", "/w/${name}" }
    })");
  CHECK(site.Shell("cd /w; find . ! -type d ! -type l | sort | xargs cat").out ==
        "f.pem.txt\nv1\nx/y/e.key\n");
}

TEST_CASE("a protected link and what it leads to are both protected") {
  const Site site = Site::ForEachUser();
  site.Write("w/dotfiles/rc", "kept\n");
  site.Write("w/dotfiles/profile", "kept\n");
  fs::create_symlink("dotfiles/rc", site / "w/.rc");
  fs::create_symlink(site / "w/dotfiles/profile", site / "w/.profile");  // Leads nowhere inside.
  fs::create_symlink("/dev/null", site / "w/.history");
  site.Policy(R"(mounts { write "w" at "/w"; protect "/w/.rc", "/w/.profile", "/w/.history" })");
  CheckAllFail(site, {"echo >> .rc", "echo >> dotfiles/rc", "echo >> dotfiles/profile", "rm .rc",
                      "rm .profile", "rm .history", "ln -sfn /tmp .rc", "mv dotfiles moved"});
  CHECK(site.Run({"cat", "/w/.rc"}).out == "kept\n");
}

TEST_CASE("an absent path leaves no placeholder, and a protected one cannot be created") {
  const Site site = Site::ForEachUser();
  site.Write("w/a", "");
  site.Policy(R"(mounts { write "w" at "/w"; protect "/w/Makefile" })");
  const ProcessResult refused = site.Run({"true"});
  CHECK(refused.status == 125);
  CHECK_THAT(refused.err, Has("p.cordon:2") && Has("nothing to protect"));

  site.Policy(R"(mounts { write "w" at "/w"; hide "/w/.env"; protect "/w/Makefile" optional })");
  const ProcessResult quiet =
      site.Shell("cd /w; git init -qb main; git add -A; git ls-files; ls -A");
  CHECK(quiet.out == "a\n.git\na\n");
  CHECK(quiet.err.empty());
  CHECK_THAT(site.Run({"touch", "/w/Makefile"}).err, Has("protected by p.cordon:2"));
  CHECK_FALSE(fs::exists(site / "w/Makefile"));
}

TEST_CASE("a folder that cannot be listed is covered whole") {
  const Site site = Site::ForEachUser();
  site.Write("w/closed/a.pem", "made up\n");
  fs::permissions(site / "w/closed", fs::perms::none);
  site.Policy(R"(mounts { write "w" at "/w"; hide "/w/**/*.pem" })");
  CheckAllFail(site, {"chmod 700 closed; cat closed/a.pem"});
  fs::permissions(site / "w/closed", fs::perms::owner_all);
}

TEST_CASE("a file behind a closed folder, or past the longest path, is still covered") {
  const Site site = Site::ForEachUser();
  site.Write("w/closed/key", "made up\n");
  const std::string descend = "for i in $(seq 20); do cd -P $(printf %0250d 0); done; ";
  REQUIRE(site.Script("cd w; for i in $(seq 20); do mkdir $(printf %0250d 0); "
                      "cd -P $(printf %0250d 0); done; echo made up > a.pem")
              .status == 0);
  fs::permissions(site / "w/closed", fs::perms::owner_read);
  site.Policy(R"(mounts { write "w" at "/w" })");
  CHECK(site.Shell("cd /w; " + descend + "cat a.pem").out == "made up\n");
  site.Policy(R"(mounts { write "w" at "/w"; hide "/w/closed/key", "/w/**/*.pem" })");
  CheckAllFail(site, {"chmod 700 closed; cat closed/key", descend + "cat a.pem"});
  site.Script("chmod 700 w/closed; rm -rf w");
}

TEST_CASE("a pattern from `~` covers the caller's own file wherever it is mounted") {
  const Site site = Site::ForEachUser();
  site.Write("../home/.ssh/key", "made up\n");
  site.Write("../home/deep/er/token", "made up\n");
  site.Write("../home/open", "open\n");
  site.Write("dotfiles/aws/key", "made up\n");
  fs::create_directory_symlink(site / "dotfiles/aws", site.Outside("home/.aws"));
  site.Policy(std::string(GENERATE("", R"(user "agent"; )")) +
              R"(mounts { read "~" at "/w"; read "dotfiles" at "/d"
                          hide "~/.ssh", "~/.aws", "~/**/token" })");
  CheckAllFail(site, {"cat .ssh/key", "cat /d/aws/key", "cat deep/er/token"});
  CHECK(site.Run({"cat", "/w/open"}).out == "open\n");
}

TEST_CASE("a rule that names the host's side of a mount is refused, not ignored") {
  const Site site = Site::ForEachUser();
  site.Write("w/.env", "made up\n");
  const std::string pattern = GENERATE(as<std::string>(), "w/.env", "**/.env");
  site.Policy(R"(mounts { write "w" at "/w"; hide ")" + pattern + "\" }");
  const ProcessResult run = site.Run({"cat", "/w/.env"});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:2") && Has("is '/w/.env'"));
  site.Policy(R"(mounts { write "w" at "/w"; hide "/w/.env", ")" + site / pattern + "\" }");
  CHECK(site.Run({"cat", "/w/.env"}).status == 1);
}

TEST_CASE("a hidden file is still a regular one, and no capability opens it") {
  const Site site = Site::ForEachUser();
  site.Write("w/.env", "made up\n");
  const std::string rules = R"(mounts { write "w" at "/w"; hide "/w/.env" })";
  site.Policy(rules);
  CHECK(site.Shell("stat -c '%F %a' /w/.env; ls -A /dev | grep hidden").out ==
        "regular empty file 0\n");
  CheckAllFail(site, {"cat .env", "chmod 600 .env", "echo >> .env", "ln .env hard"});
  site.Policy(rules + "; capabilities { allow " + GENERATE("dac_override", "dac_read_search") +
              " }");
  CheckAllFail(site, {"cat .env"});
}

TEST_CASE("a rule for a mount that is somewhere else is refused, unless it is optional") {
  const Site site = Site::ForEachUser();
  site.Write("w/a/key.pem", "made up\n");
  site.Policy(R"(mounts { write "w" at "/w"; hide "/workspace/**/*.pem" })");
  const ProcessResult run = site.Run({"true"});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:2") && Has("write '/w/**/*.pem'"));
  site.Policy(
      R"(mounts { write "w" at "/w"; hide "/workspace/**/*.pem" optional; hide "/absent/x" })");
  CHECK(site.Run({"true"}).status == 0);
}

TEST_CASE("a cover that could not hold is refused") {
  const Site site = Site::ForEachUser();
  site.Policy(std::string("mounts { hide \"") +
              GENERATE("/", "/proc/cpuinfo", "/dev/null", ".env", "*.pem") + "\" }");
  const ProcessResult run = site.Run({"true"});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:2: cannot") || Has("p.cordon:2: a relative path"));
}

TEST_CASE("a cover cannot be left behind for another mount namespace") {
  const Site site = Site::ForEachUser();
  const std::string file = site.Write("w/rules", "kept\n");
  const std::string setting = GENERATE("", "user \"agent\"", "capabilities { allow sys_admin }");
  CAPTURE(setting);
  site.Policy(R"(mounts { write "w" at "/w"; protect "/w/rules" }; syscalls { allow unshare }; )" +
              setting);
  const ProcessResult run = site.Run({"python3", "-c", R"(
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
NEWUSER, NEWNS, EMPTY_MNTNS = 0x10000000, 0x20000, 0x100000
folder = os.open("/w", os.O_PATH)
print(libc.unshare(NEWUSER), libc.unshare(NEWNS), errno.errorcode.get(ctypes.get_errno()))
print(libc.unshare(NEWNS | EMPTY_MNTNS), libc.unlinkat(folder, b"rules", 0))
)"});
  CHECK(run.out == "0 -1 ENOSPC\n-1 -1\n");
  CHECK(Read(file) == "kept\n");
}

}  // namespace
}  // namespace cordon::testing
