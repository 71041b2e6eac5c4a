#include <filesystem>

#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/prepared_guest.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::enforcer {
namespace {

using testing::Has;
using testing::ProcessResult;
using testing::RunscDate;
using testing::Site;

constexpr const char* kCount = "echo run >> ~/.cache/tool/runs; wc -l < ~/.cache/tool/runs";

std::string At(const Site& site, const std::string& level, const std::string& script) {
  testing::Words flags = {"--isolation", level};
  if (level == "microvm") flags.insert(flags.end(), {"--accept-missing", "kvm"});
  return site.Run({"sh", "-c", script}, flags).out;
}

void CheckLastsAt(const Site& site, const std::string& level) {
  site.Write("notes", "mounted\n");
  site.Policy(R"(mounts { keep "~/.cache/tool"; read "notes" at "~/.cache/tool/a/notes" })");
  CHECK(At(site, "namespace", kCount) == "1\n");
  CHECK(At(site, level, kCount + std::string("; cat ~/.cache/tool/a/notes")) == "2\nmounted\n");
  CHECK(At(site, "namespace", kCount) == "3\n");
}

TEST_CASE("a kept folder lasts, is in the record, and is not the host's folder of that name") {
  const Site site = Site::ForEachUser();
  REQUIRE(site.Script("mkdir -p ~/.cache/tool; echo host > ~/.cache/tool/runs").status == 0);
  site.Policy(R"(mounts { keep "~/.cache/tool" })");
  CHECK(site.Shell(kCount + std::string("; chmod 0 ~/.cache/tool")).out == "1\n");
  const ProcessResult second = site.Shell(kCount);
  CHECK(second.out == "2\n");
  CHECK(second.err.empty());
  CHECK(testing::Read(site.Outside("home/.cache/tool/runs")) == "host\n");
  CHECK_THAT(site.Record("/mounts"), Has(R"("kind":"keep")") && Has(site.Outside("store/kept/")));
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("another project, policy or param has another kept folder, and an edit keeps it") {
  const Site site = Site::ForEachUser();
  const auto policy = [](const std::string& name, const std::string& more) {
    return "param tenant = \"a\"\npolicy " + name + " extends std.base {\nisolation namespace\n" +
           "mounts { keep \"~/.cache/tool\" }\nenv { set TENANT = \"${tenant}\" }\n" + more + "}\n";
  };
  const auto count = [&](const std::string& before, const std::string& flags) {
    return site.Script(before + " \"$0\" run " + flags + " -- sh -c '" + kCount + "'").out;
  };
  site.Write("p.cordon", policy("p", ""));
  site.Write("copy/p.cordon", policy("p", ""));
  CHECK(count("", "-p p.cordon") == "1\n");
  CHECK(count("cd copy;", "-p ../p.cordon") == "1\n");
  CHECK(count("", "-p copy/p.cordon") == "1\n");
  CHECK(count("", "-p p.cordon --set tenant=b") == "1\n");
  site.Write("p.cordon", policy("p", "resources { time 1m }\n"));
  CHECK(count("", "-p ./p.cordon") == "2\n");
  site.Write("p.cordon", policy("other", ""));
  CHECK(count("", "-p p.cordon") == "1\n");
}

TEST_CASE("mounts lie beneath a kept folder, and a link left there leads none astray") {
  const Site site = Site::ForEachUser();
  site.Write("notes", "mounted\n");
  site.Policy(R"(mounts { keep "/s", "/s/inner"; tmpfs "/s/a/tmp"; file "/s/b/f" = "made\n"
                          read "notes" at "/s/c/notes" })");
  CHECK(site.Shell("cat /s/b/f /s/c/notes; touch /s/a/tmp/x /s/inner/y /s/b/z; mv /s/b /s/moved;"
                   "ln -s " +
                   site.Outside("home") + " /s/link")
            .out == "made\nmounted\n");
  CHECK(site.Shell("ls /s/a/tmp/* /s/inner/* /s/b/*").out == "/s/b/f\n/s/b/z\n/s/inner/y\n");

  site.Policy(R"(mounts { keep "/s"; tmpfs "/s/link/new" })");
  const ProcessResult refused = site.Run({"true"});
  CHECK(refused.status == 125);
  CHECK_THAT(refused.err, Has("p.cordon:2") && Has("cordon kept clear"));
  CHECK_FALSE(std::filesystem::exists(site.Outside("home/new")));
}

TEST_CASE("covers and noexec hold in a kept folder, and the store around it stays hidden") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", R"(policy p extends std.base, std.secrets { isolation namespace
    mounts { keep "/s" noexec; hide "/s/token" } })");
  CHECK(site.Shell("echo t > /s/token; echo fixture > /s/.env; cp /bin/echo /s").status == 0);
  CHECK(site.Shell("cat /s/token /s/.env; /s/echo ran").out == "fixture\n");
  CHECK_THAT(site.Cordon({"explain", "p.cordon", "read", "/s/token"}).out, Has("hidden"));
  CHECK_THAT(site.Cordon({"explain", "p.cordon", "read", "/s/.env"}).out, Has("kept between runs"));
  site.Policy(R"(mounts { keep "/s"; read ")" + site.Outside("") + R"(" at "/all" })");
  CHECK(site.Shell("cat /s/.env; ls /all/store /s/../files").out == "fixture\n");
}

TEST_CASE("a repository in a kept folder may have any config and hooks") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", R"(policy p extends std.git { isolation namespace
    mounts { write "."; keep "/s" } })");
  const ProcessResult first = site.Shell(
      "git init -q /s/r && git -C /s/r config core.pager cat && echo x > /s/r/.git/hooks/update");
  CHECK(first.err.empty());
  CHECK(site.Shell("git -C /s/r config --local core.pager").out == "cat\n");
}

TEST_CASE("kept folders are listed and cleared, but not under a run") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mounts { keep "~/.cache/tool", "/other" })");
  REQUIRE(site.Shell(kCount + std::string("; mkdir -p /other/a/b; chmod 0 /other/a")).status == 0);
  CHECK_THAT(site.Cordon({"kept", "list"}).out, Has("~/.cache/tool") && Has("/other"));
  CHECK(site.Script("cd /; \"$0\" kept list; \"$0\" kept clear").out.empty());
  CHECK_THAT(site.Script("cd /; \"$0\" kept list --all --format json").out,
             Has(R"("target":"/other","policy":"p")"));
  CHECK(site.Cordon({"kept", "clear", "/absent"}).status == 2);

  const std::string run = site.Cordon({"run", "-p", "p.cordon", "--detach"}).out.substr(0, 16);
  CHECK_THAT(site.Cordon({"kept", "clear"}).err, Has("a run is using"));
  CHECK(site.Cordon({"exec", run, "--", "sh", "-c", kCount}).out == "2\n");
  REQUIRE(site.Cordon({"stop", run}).status == 0);

  CHECK(testing::Eventually(
      [&] { return site.Script("\"$0\" kept clear ~/.cache/tool").status == 0; }));
  CHECK(site.Shell(kCount + std::string("; ls /other")).out == "1\na\n");
  CHECK(site.Cordon({"kept", "clear"}).status == 0);
  CHECK(std::filesystem::is_empty(site.Outside("store/kept")));
}

TEST_CASE("a kept folder is wider than a tmpfs, needs one in its ceiling, and no target has it") {
  const Site site = Site::ForThisUser();
  const auto write = [&](const std::string& name, const std::string& verb) {
    site.Write(name + ".cordon", "policy " + name + " extends std.base { isolation namespace\n" +
                                     "mounts { " + verb + " \"/s\" } }\n");
  };
  write("lasts", "keep");
  write("fresh", "tmpfs");
  CHECK(site.Cordon({"diff", "fresh.cordon", "lasts.cordon"}).status == 1);
  CHECK(site.Cordon({"diff", "lasts.cordon", "fresh.cordon"}).status == 0);
  CHECK(site.Cordon({"check", "lasts.cordon", "--within", "fresh.cordon"}).status == 1);
  CHECK(site.Cordon({"check", "lasts.cordon", "--within", "lasts.cordon"}).status == 0);
  for (const char* const target : {"oci", "docker", "kubernetes", "nsjail", "systemd", "qemu"}) {
    const ProcessResult result =
        site.Cordon({"compile", "lasts.cordon", "--target", target, "-o", target});
    CAPTURE(target);
    CHECK_THAT(result.err, Has("keeps a folder between runs") && Has("--accept-missing"));
  }
  CHECK(site.Cordon({"compile", "lasts.cordon", "--target", "nsjail", "-o", "out",
                     "--accept-missing", "keep"})
            .status == 0);
}

TEST_CASE("at level process a kept folder is a link in the private home, and no other is taken") {
  const Site site = Site::ForEachUser();
  const auto policy = [&](const std::string& target) {
    site.Write("p.cordon", "policy p extends std.base { isolation process\nmounts { keep \"" +
                               target + "\" } }\n");
  };
  policy("~/.cache/tool");
  CHECK(At(site, "namespace", kCount) == "1\n");
  CHECK(site.Run({"sh", "-c", kCount + std::string("; ls ~/.cache/tool/.. ~/.cache/tool/../..")},
                 {"--accept-missing", "pid-namespace"})
            .out == "2\n");
  CHECK(At(site, "namespace", kCount) == "3\n");
  policy("/s");
  CHECK_THAT(site.Run({"true"}).err, Has("p.cordon:2") && Has("`keep`"));
}

TEST_CASE("a kept folder lasts at level gvisor") {
  CORDON_NEEDS_RUNSC;
  CheckLastsAt(Site::ForEachUser(), "gvisor");
}

TEST_CASE("a kept folder lasts at level microvm", "[.slow]") {
  Site site = Site::ForThisUser();
  site.options.env["CORDON_VM_DIR"] = testing::PreparedGuest();
  site.options.env["CORDON_VMM"] = "qemu-tcg";
  if (site.options.env["CORDON_VM_DIR"].empty()) CORDON_SKIP("no guest can be prepared here");
  CheckLastsAt(site, "microvm");
}

}  // namespace
}  // namespace cordon::enforcer
