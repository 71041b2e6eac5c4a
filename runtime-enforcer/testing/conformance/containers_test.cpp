// The targets oci, gvisor and docker under the real runtimes. On the host these run without root
// and without a cgroup. The cases tagged [engines] run in the guest of tools/engines.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "runtime-enforcer/testing/conformance/scene.h"
#include "runtime-enforcer/testing/conformance/suite.h"
#include "runtime-enforcer/testing/conformance/wildcards.h"

namespace cordon::testing::conformance {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kOrdinaryUser = 54321;

bool InGuest() { return std::getenv("CORDON_ENGINES") != nullptr; }

bool IsInstalled(const std::string& program) {
  return fs::exists("/usr/bin/" + program) || fs::exists("/usr/sbin/" + program);
}

// `runtime` is the value of both variables by which a script finds its runtime or engine.
void Use(Site& site, const std::string& runtime, bool rootless) {
  site.options.env["PATH"] = "/usr/bin:/usr/sbin";
  site.options.env["CORDON_RUNTIME"] = site.options.env["CORDON_ENGINE"] = runtime;
  if (!rootless || !site.is_root()) return;
  REQUIRE(
      Run({"chown", "-R", "-h", std::to_string(kOrdinaryUser) + ":" + std::to_string(kOrdinaryUser),
           site.options.cwd, site.Outside("home")})
          .status == 0);
  fs::permissions(site.Outside(""), fs::perms::others_exec, fs::perm_options::add);
  site.options.user = kOrdinaryUser;
}

ProcessResult Start(const Site& site, const std::string& target, Words command = {}) {
  command.insert(command.begin(), site / ("bundle/" + target + "/run"));
  return Run(command, site.options);
}

Driver DriverFor(const std::string& target, const std::string& runtime, bool rootless) {
  Driver driver{.name = "target `" + target + "`, " + runtime,
                .level = target == "gvisor" ? "gvisor" : "namespace",
                .target = target,
                .flags = {"--image", kImage},
                .lacks = {Probe::kConnection}};
  if (target == "gvisor") driver.lacks.insert(Probe::kPids);
  if (rootless) {
    driver.untried[Probe::kMemory] = "a rootless runtime has no cgroup here";
    if (target == "oci") driver.untried[Probe::kPids] = driver.untried[Probe::kMemory];
  }
  if (InGuest()) driver.seconds = 20;
  driver.start = [=](const Trial& trial) { return Start(trial.site, target, trial.command); };
  driver.prepare = [=](Site& site) { Use(site, runtime, rootless); };
  return driver;
}

Launcher LauncherFor(const std::string& target) {
  return {.target = target,
          .flags = {"--image", kImage},
          .in_image = target == "docker",
          .unnameable = target == "docker" ? "\xff\r" : "\xff",
          .start = [=](const Site& site, const Words& command) {
            return Start(site, target, command);
          }};
}

void PlayScene(const Scene& scene, const std::string& runtime, bool rootless) {
  CAPTURE(runtime, rootless);
  Site site = Site::ForThisUser();
  SetScene(site, scene);
  Use(site, runtime, rootless);
  CheckScene(site, scene, Start(site, scene.target));
}

TEST_CASE("the scene of the container targets is what Cordon itself enforces") {
  Site site = Site::ForThisUser();
  SetScene(site, {"oci"});
  const ProcessResult command =
      Run({"python3", "-c",
           "import json; print(json.load(open('bundle/oci/config.json'))['process']['args'][2])"},
          site.options);
  CheckScene(site, {"oci"}, site.Shell(command.out));
}

TEST_CASE("target oci conforms under rootless runc") {
  if (!IsInstalled("runc")) CORDON_SKIP("runc is not installed");
  Check(DriverFor("oci", "runc", true));
}

TEST_CASE("target gvisor conforms under rootless runsc") {
  if (!IsInstalled("runsc")) CORDON_SKIP("runsc is not installed");
  Check(DriverFor("gvisor", "runsc", true));
}

TEST_CASE("runc and runsc hold the rest of a policy") {
  if (!IsInstalled("runc") || !IsInstalled("runsc")) CORDON_SKIP("runc or runsc is not installed");
  PlayScene({"oci"}, "runc", true);
  PlayScene({"gvisor"}, "runsc", true);
}

TEST_CASE("runc and runsc hold wildcard covers as Cordon itself does") {
  const std::string target = GENERATE("oci", "gvisor");
  const std::string runtime = target == "oci" ? "runc" : "runsc";
  CAPTURE(target);
  if (!IsInstalled(runtime)) CORDON_SKIP(runtime + " is not installed");
  Site site = Site::ForEachUser();
  Use(site, runtime, false);
  SECTION("odd names") { CheckCoversAgree(site, LauncherFor(target)); }
  SECTION("refusals") { CheckCoversRefused(site, LauncherFor(target)); }
  SECTION("planted names") { CheckPlantedNames(site, LauncherFor(target)); }
  SECTION("the coding agent") { CheckCodingAgent(site, LauncherFor(target)); }
}

TEST_CASE("generated patterns cover the same under runc as under Cordon itself") {
  if (!IsInstalled("runc")) CORDON_SKIP("runc is not installed");
  Site site = Site::ForEachUser();
  for (unsigned round = 0; round < 8; ++round) {
    CheckGeneratedCoversAgree(site, LauncherFor("oci"), site.user() + round);
  }
}

TEST_CASE("target gvisor starts with as many matches as it takes, and explains one more") {
  if (!IsInstalled("runsc")) CORDON_SKIP("runsc is not installed");
  Site site = Site::ForThisUser();
  site.Write("p.cordon", R"(policy p { isolation gvisor; syscalls { default allow }
    mounts { read "/usr", "/lib"; read "/lib64" optional; read "w" at "/w"; hide "/w/*" } })");
  for (int i = 4; i < 230; ++i) site.Write("w/" + std::to_string(i), "");
  Use(site, "runsc", true);
  CompileFor(site, "gvisor");
  CHECK_THAT(Start(site, "gvisor", {"cat", "/w/229"}).err, Has("/w/229: Permission denied"));
  site.Write("w/230", "");
  CHECK_THAT(Start(site, "gvisor", {"true"}).err, Has("need more than the 230 mounts"));
}

TEST_CASE("a protected match is read-only with all that is mounted beneath it") {
  const std::string target = GENERATE("oci", "nsjail");
  CAPTURE(target);
  if (target == "oci" ? !IsInstalled("runc") : !IsOnPath("nsjail"))
    CORDON_SKIP("the runtime is not installed");
  Site site = Site::ForThisUser();
  site.Write("w/a b/inner/keep", "");
  site.Policy(R"(mounts { write "w" at "/w"; protect "/w/a*" })");
  CompileFor(site, target);
  site.options.env["PATH"] = std::getenv("PATH") + std::string(":/usr/sbin");
  const ProcessResult result =
      Run({"unshare", "--user", "--map-root-user", "--mount", "sh", "-ec",
           R"(mount -t tmpfs none 'w/a b/inner'; echo kept > 'w/a b/inner/file'
    exec "$0" sh -c 'cd "/w/a b/inner"; echo changed > file; cat file')",
           "bundle/" + target + "/run"},
          site.options);
  CHECK(result.out == "kept\n");
  CHECK_THAT(result.err, Has("Read-only file system"));
}

TEST_CASE("a bundle's script does not start where a rule would not hold") {
  if (!IsInstalled("runc") || !IsInstalled("runsc")) CORDON_SKIP("runc or runsc is not installed");
  Site site = Site::ForThisUser();
  site.Write("w/real/a", "");
  site.Write("outside/inner/a", "");
  fs::create_symlink("real", site / "w/link");
  fs::create_symlink("../outside", site / "w/out");
  fs::create_symlink("w/out", site / "through");
  for (const auto& [target, rule, message] : std::vector<std::array<std::string, 3>>{
           {"oci", R"(mounts { read "none" at "/a" })", "p.cordon:2"},
           {"oci", R"(mounts { write "w" at "/w"; protect "/w/none" })", "cannot be protected"},
           {"oci", R"(mounts { write "w" at "/w"; hide "/w/link/a" })", "symbolic link"},
           {"oci", R"(mounts { write "w" at "/w"; tmpfs "/w/none" })", "to exist"},
           {"oci", R"(mounts { write "." at "/w" })", "could rewrite this script"},
           {"oci", R"(mounts { write "bundle/oci" at "/w" })", "could rewrite this script"},
           {"oci", R"(mounts { write "bundle/oci/run" at "/w" })", "could rewrite this script"},
           {"oci", R"(mounts { write "." at "/w"; protect "/w/bundle/none" optional })",
            "could rewrite this script"},
           {"oci", R"(mounts { socket "w" at "/s" })", "/w' is not a socket"},
           {"oci", R"(mounts { device "w" at "/d" })", "/w' is not a device"},
           {"oci", R"(mounts { read "/dev/null" at "/d" })", "is not a file or a folder"},
           {"oci", R"(mounts { write "w" at "/w"; read "w/out/inner" at "/a" })",
            "/w/out' leads out"},
           {"oci", R"(mounts { write "w" at "/w"; read "through" at "/a" })", "/w/out' leads out"},
           {"oci", R"(mounts { write "w" at "/w" }; root "w/out")", "/w/out' leads out"},
           {"oci", R"(mounts { write "w" at "/w"; tmpfs "/w/out/inner" })",
            "a mount lies behind it"},
           {"oci", R"(mounts { write "w" at "/w"; tmpfs "/w/link" })", "mount where it leads"},
           {"gvisor", R"(mounts { write "w" at "/w"; read "through" at "/a" })", "leads out"},
           {"gvisor", "resources { memory 99MiB }", "only for root"},
           {"gvisor", R"(minimum runsc "29990101")", "needs runsc 29990101 or later"}}) {
    CAPTURE(rule);
    site.Policy(rule);
    Use(site, target == "oci" ? "runc" : "runsc", true);
    CompileFor(site, target);
    const ProcessResult result = Start(site, target, {"echo", "started"});
    CHECK(result.status == 125);
    CHECK(result.out.empty());
    CHECK_THAT(result.err, Has(message));
    CHECK_FALSE(fs::exists(site / "w/none"));
  }
}

TEST_CASE("a bundle's script starts past links and mounts that give the workload nothing") {
  if (!IsInstalled("runc")) CORDON_SKIP("runc is not installed");
  Site site = Site::ForThisUser();
  site.Write("real/a", "text\n");
  fs::create_symlink("real", site / "link");
  fs::create_symlink("loop", site / "loop");
  site.Policy(R"(mounts { write "." at "/w"; protect "/w/bundle"
    read "link" at "/a"; read "loop" at "/b" optional })");
  Use(site, "runc", true);
  CompileFor(site, "oci");
  const ProcessResult result = Start(site, "oci", {"cat", "/a/a"});
  CHECK(result.out + result.err == "text\n");
}

TEST_CASE("a bundle's script does not start on another architecture") {
  const Site site = Site::ForThisUser();
  const std::string other = Run({"uname", "-m"}).out == "x86_64\n" ? "aarch64" : "x86_64";
  site.Policy("");
  CompileFor(site, "oci,gvisor,docker,nsjail", {"--arch", other});
  for (const std::string target : {"oci", "gvisor", "docker", "nsjail"}) {
    CAPTURE(target);
    const ProcessResult result = Start(site, target, {"true"});
    CHECK(result.status == 125);
    CHECK_THAT(result.err, Has("this bundle is for " + other));
  }
}

TEST_CASE("a bundle's script keeps its runtime, files and commands from the workload") {
  const std::string target = GENERATE("oci", "gvisor");
  const std::string runtime = target == "oci" ? "runc" : "runsc";
  CAPTURE(target);
  if (!IsInstalled(runtime)) CORDON_SKIP(runtime + " is not installed");
  Site site = Site::ForThisUser();
  for (const char* const folder : {"w/bin", "w/tmp"}) fs::create_directories(site / folder);
  fs::permissions(site.Write("w/script", "#!/bin/sh\necho > \"$0.ran\"\n"), fs::perms::owner_all);
  fs::create_symlink("/bin/true", site / "w/link");
  fs::create_symlink("w/link", site / "through");
  site.Policy(R"(mounts { write "w" at "/w" })");
  Use(site, runtime, true);
  CompileFor(site, target);
  site.options.env["PATH"].insert(0, site / "w/bin:");
  site.options.env["TMPDIR"] = site / "w/tmp";
  const ProcessResult result =
      Start(site, target,
            {"sh", "-c", "echo /w/tmp/*; cp /w/script /w/bin/rm; cp /w/script /w/bin/" + runtime});
  CHECK(result.out + result.err == "/w/tmp/*\n");
  CHECK(fs::remove(site / "w/bin/rm"));
  CHECK_FALSE(fs::exists(site / "w/bin/rm.ran"));

  for (const std::string& name : {runtime, site / "w/link", site / "through"}) {
    CAPTURE(name);
    site.options.env["CORDON_RUNTIME"] = name;
    CHECK_THAT(Start(site, target).err, Has("p.cordon:2: the workload could replace the runtime"));
  }
  CHECK_FALSE(fs::exists(site / ("w/bin/" + runtime + ".ran")));

  Use(site, runtime, true);
  site.Policy(R"(mounts { write "w" at "/w"; write "/var/tmp" })");
  CompileFor(site, target);
  CHECK_THAT(Start(site, target, {"true"}).err, Has("set TMPDIR outside its mounts"));
}

TEST_CASE("a bundle's script passes the caller's variables, and no way to its service manager") {
  if (!IsInstalled("runc")) CORDON_SKIP("runc is not installed");
  Site site = Site::ForThisUser();
  // It stands in for an engine, which takes a passed variable from its own environment.
  fs::permissions(site.Write("engine", R"sh(#!/bin/sh
[ "$1" != create ] || echo "$here $id $folder ${work-unset}" >&2)sh"),
                  fs::perms::owner_all);
  site.Policy("env { pass here, id, folder, work }");
  Use(site, "runc", true);
  CompileFor(site, "oci,docker");
  site.options.env.insert(
      {{"here", "a"}, {"id", "b"}, {"folder", "c"}, {"NOTIFY_SOCKET", site / "notify"}});
  const ProcessResult result = Start(
      site, "oci", {"sh", "-c", "echo $here $id $folder ${work-unset} ${NOTIFY_SOCKET-unset}"});
  CHECK(result.out + result.err == "a b c unset unset\n");
  site.options.env["CORDON_ENGINE"] = site / "engine";
  CHECK(Start(site, "docker").err == "a b c unset\n");
}

TEST_CASE(
    "under target gvisor, the devices work, nothing runs from /dev, and no capability lifts a "
    "limit") {
  if (!IsInstalled("runsc")) CORDON_SKIP("runsc is not installed");
  Site site = Site::ForThisUser();
  site.Policy("capabilities { allow sys_resource }; resources { files 64 }");
  Use(site, "runsc", true);
  CompileFor(site, "gvisor", {"--accept-missing", "capabilities"});
  const ProcessResult result = Start(site, "gvisor", {"sh", "-c", R"(
    echo > /dev/null && echo > /dev/shm/a && head -c 3 /dev/zero | wc -c
    cp /bin/true /dev/new; /dev/new; ulimit -n 65; ulimit -n)"});
  CHECK(result.out == "3\n64\n");
  CHECK_THAT(result.err, Has("/dev/new: Permission denied"));
}

TEST_CASE("no workload outlives a time limit that strikes early, or a script that is stopped") {
  if (!IsInstalled("runc") || !IsInstalled("runsc")) CORDON_SKIP("runc or runsc is not installed");
  Site site = Site::ForThisUser();
  site.Write("w/begun", "");
  for (const std::string target : {"oci", "gvisor"}) {
    CAPTURE(target);
    Use(site, target == "oci" ? "runc" : "runsc", true);
    // The reader waits for every process that could still write.
    const auto output_of = [&](const std::string& policy, const std::string& script) {
      site.Policy(policy);
      CompileFor(site, target, {"--", "sh", "-c", "echo $$ > /w/begun; sleep 20; echo woke"});
      return Run({"sh", "-c", "{ " + script + "; echo $?; } | cat", "bundle/" + target + "/run"},
                 site.options)
          .out;
    };
    CHECK(output_of("resources { time 15ms }", "$0") == "124\n");
    for (const int signal : {SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM}) {
      // A shell starts a background job with SIGQUIT ignored.
      CHECK(output_of(R"(mounts { write "w" at "/w" })",
                      "rm -f w/begun; env --default-signal $0 & "
                      "while [ ! -s w/begun ] && kill -0 $!; do sleep 0.05; done; kill -" +
                          std::to_string(signal) + " $!; wait $!") ==
            std::to_string(128 + signal) + "\n");
    }
  }
}

TEST_CASE("runc gives a capability only to the policy that grants it") {
  if (!IsInstalled("runc")) CORDON_SKIP("runc is not installed");
  Site site = Site::ForThisUser();
  Use(site, "runc", true);
  for (const std::string grant : {"", "capabilities { allow net_bind_service }"}) {
    site.Policy(grant);
    CompileFor(site, "oci");
    const ProcessResult result =
        Start(site, "oci",
              {"python3", "-c", "import socket; print(socket.socket().bind(('127.0.0.1', 80)))"});
    CHECK_THAT(result.out + result.err, Has(grant.empty() ? "PermissionError" : "None"));
  }
}

TEST_CASE("runc starts under a policy that grants only what its program needs") {
  if (!IsInstalled("runc")) CORDON_SKIP("runc is not installed");
  Site site = Site::ForThisUser();
  fs::copy_file(BuiltPath("conformance_probe"), site / "probe");
  site.Write("p.cordon", R"(policy p {
    isolation namespace; mounts { read "probe" at "/probe" }
    syscalls { allow execve, brk, arch_prctl, mprotect, getpgid, write, exit_group } })");
  Use(site, "runc", true);
  CompileFor(site, "oci");
  const ProcessResult result = Start(site, "oci", {"/probe", "/", "0", "syscall"});
  INFO(result.err);
  CHECK(result.out == "syscall-allowed ok\nsyscall-refused EPERM\n");
}

TEST_CASE("the bundles of oci and gvisor are valid against the OCI schema") {
  const std::optional<std::string> schemas = CorpusPath("schemas/oci");
  if (!schemas) CORDON_SKIP("CORDON_CORPUS is not set");
  if (Run({"python3", "-c", "import jsonschema"}).status != 0) {
    CORDON_SKIP("Python's jsonschema is not installed");
  }
  const Site site = Site::ForThisUser();
  site.Policy(
      R"(resources { memory 1GiB; cpu 0.5; pids 9; files 99 }; capabilities { allow kill })");
  CompileFor(site, "oci,gvisor", {"--accept-missing", "pids-limit"});
  const ProcessResult result =
      Run({"python3", "-W", "ignore", "-c", R"py(
import json, jsonschema, pathlib, sys
folder = pathlib.Path(sys.argv[1]).resolve()
schema = json.loads((folder / "config-schema.json").read_text())
store = {path.as_uri(): json.loads(path.read_text()) for path in folder.iterdir()}
resolver = jsonschema.RefResolver(folder.as_uri() + "/", schema, store)
validator = jsonschema.Draft4Validator(schema, resolver=resolver)
for path in sys.argv[2:]:
    config = json.load(open(path))
    validator.validate(config)
    config["linux"]["seccomp"]["syscalls"][0]["action"] = "none"
    assert not validator.is_valid(config)
)py",
           *schemas, site / "bundle/oci/config.json", site / "bundle/gvisor/config.json"});
  INFO(result.err);
  CHECK(result.status == 0);
}

TEST_CASE("target oci conforms under runc and crun, with cgroups", "[.][engines]") {
  REQUIRE(InGuest());
  Check(DriverFor("oci", "runc", false));
  Check(DriverFor("oci", "crun", false));
  PlayScene({"oci"}, "crun", false);
}

TEST_CASE("target gvisor conforms under runsc, with a cgroup", "[.][engines]") {
  REQUIRE(InGuest());
  if (!IsInstalled("runsc")) CORDON_SKIP("runsc is not installed");
  Check(DriverFor("gvisor", "runsc", false));
}

TEST_CASE("a rootless runtime that has no cgroup does not drop a limit", "[.][engines]") {
  REQUIRE(InGuest());
  const std::string runtime = GENERATE("runc", "crun");
  CAPTURE(runtime);
  Site site = Site::ForThisUser();
  for (const std::string limit : {"", "resources { pids 9 }"}) {
    site.Policy(limit);
    Use(site, runtime, true);
    CompileFor(site, "oci");
    const ProcessResult result = Start(site, "oci", {"echo", "started"});
    INFO(result.err);
    CHECK(result.out == (limit.empty() ? "started\n" : ""));
    if (!limit.empty()) CHECK_THAT(result.err, Has("cgroup"));
  }
}

TEST_CASE("target docker conforms under Docker and Podman", "[.][engines]") {
  REQUIRE(InGuest());
  for (const std::string engine : {"docker", "podman"}) {
    Check(DriverFor("docker", engine, false));
    PlayScene({.target = "docker", .in_image = true}, engine, false);
  }
}

TEST_CASE("Docker, Podman and crun hold wildcard covers as Cordon itself does", "[.][engines]") {
  REQUIRE(InGuest());
  const std::string runtime = GENERATE("docker", "podman", "crun");
  const Launcher launcher = LauncherFor(runtime == "crun" ? "oci" : "docker");
  CAPTURE(runtime);
  Site site = Site::ForThisUser();
  Use(site, runtime, false);
  SECTION("odd names") { CheckCoversAgree(site, launcher); }
  if (runtime != "docker") return;
  SECTION("refusals") { CheckCoversRefused(site, launcher); }
  SECTION("the coding agent") { CheckCodingAgent(site, launcher); }
}

TEST_CASE("rootless Podman holds a policy", "[.][engines]") {
  REQUIRE(InGuest());
  Site site = Site::ForThisUser();
  const Scene scene{.target = "docker", .in_image = true};
  SetScene(site, scene);
  Use(site, "podman", true);
  const ProcessResult imported =
      Run({"podman", "import", "/run/busybox.tar", kImage}, site.options);
  INFO(imported.err);
  REQUIRE(imported.status == 0);
  CheckScene(site, scene, Start(site, "docker"));
}

TEST_CASE("Docker does not start with less than the policy asks for", "[.][engines]") {
  REQUIRE(InGuest());
  Site site = Site::ForThisUser();
  Use(site, "docker", false);
  REQUIRE(
      Run({"docker", "import", "--change", "VOLUME /data", "/run/busybox.tar", "volume"}).status ==
      0);
  site.Policy("");
  REQUIRE(site.Cordon({"compile", "p.cordon", "--target", "docker", "-o", "bundle"}).status == 0);
  CHECK_THAT(Start(site, "docker").err, Has("name the image in CORDON_IMAGE"));
  site.options.env["CORDON_IMAGE"] = "volume";
  const ProcessResult result = Start(site, "docker", {"true"});
  CHECK(result.status == 125);
  CHECK_THAT(result.err, Has("declares a VOLUME"));
  CHECK(Run({"sh", "-c", "docker ps -aq; docker volume ls -q"}).out.empty());

  // The call is one that std.base does not list.
  site.Policy("syscalls { default deny with EIO }");
  CompileFor(site, "docker");
  const ProcessResult other = Start(site, "docker", {"chroot", "/", "true"});
  CHECK_THAT(other.err, Has("Docker before 23") || Has("Input/output error"));
}

TEST_CASE("Compose holds what it can, and refuses the rest", "[.][engines]") {
  REQUIRE(InGuest());
  const std::string compose = PeerInGuest("docker-compose");
  if (compose.empty()) CORDON_SKIP("docker-compose is not on PATH");
  Site site = Site::ForThisUser();
  const Words line = {compose, "-f", "bundle/docker/compose.yaml", "run", "--rm", "-T", "p"};
  const Scene scene{.target = "docker", .in_image = true, .hides = false};
  SetScene(site, scene);
  site.options.env["CORDON_USER"] = "0:0";
  CheckScene(site, scene, Run(line, site.options));

  SetScene(site, {.target = "docker", .in_image = true});
  const ProcessResult refused = Run(line, site.options);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, Has("Compose cannot enforce hide at p.cordon:"));
}

}  // namespace
}  // namespace cordon::testing::conformance
