// The targets nsjail and systemd, run by the real tools. Both put the workload in cgroups of their
// choosing, so those limits, and all of systemd's runs, are tried only under tools/guest: [jails].
#include <sys/socket.h>
#include <sys/syscall.h>

#include <filesystem>

#include "runtime-enforcer/testing/conformance/suite.h"
#include "runtime-enforcer/testing/conformance/wildcards.h"
#include "runtime-enforcer/testing/guest.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;
using conformance::Probe;

// The features of std.base that systemd lacks.
constexpr const char* kSystemdLacks = "syscall-conditions,pid-namespace";

#define CORDON_NEED_NSJAIL() \
  if (!IsOnPath("nsjail")) CORDON_SKIP("nsjail is not on PATH")

ProcessResult Start(const Site& site, const std::string& target, const Words& command) {
  ProcessOptions options = site.options;
  options.env["PATH"] = std::getenv("PATH");
  if (target == "systemd") {
    options.user.reset();
    options.env["SUDO_UID"] = std::to_string(site.user());
  }
  Words line = {site / ("bundle/" + target + "/run")};
  line.insert(line.end(), command.begin(), command.end());
  ProcessResult result = Run(line, options);
  UNSCOPED_INFO("user " << site.user() << ", status " << result.status << ": " << result.err);
  return result;
}

class Jail {
 public:
  explicit Jail(std::string target, Site (*make_site)() = Site::ForEachUser)
      : site(make_site()), target_(std::move(target)) {}

  ProcessResult TryCompile(const std::string& body, const Words& flags = {}) const {
    site.Policy(body);
    Words line = {"compile", "p.cordon", "--target",   target_,
                  "-o",      "bundle",   "--host-cwd", site.options.cwd};
    if (target_ == "systemd") line.insert(line.end(), {"--accept-missing", kSystemdLacks});
    line.insert(line.end(), flags.begin(), flags.end());
    return site.Cordon(line);
  }
  void Compile(const std::string& body, const Words& flags = {}) const {
    const ProcessResult result = TryCompile(body, flags);
    INFO(result.err);
    REQUIRE(result.status == 0);
  }
  ProcessResult Run(const Words& command) const { return Start(site, target_, command); }
  ProcessResult Shell(const std::string& script) const { return Run({"sh", "-c", script}); }

  Site site;

 private:
  std::string target_;
};

constexpr const char* kFiles = R"(workdir "/w"
  mounts {
    write "project" at "/w"; read "project" at "/again"; write "drop" at "/drop" noexec
    read "absent" at "/absent" optional; tmpfs "/small" size 1MiB noexec
    file "/etc/note" = "50% \"of\" \$HOME\n"; device "/dev/zero" at "/zero"
    hide "/w/.env", "/w/keys", "/w/nothing"
    protect "/w/ci/jobs/build"; protect "/w/none" optional
    read "tools" at "/drop/tools"; write "out" at "/drop/tools/out"; protect "/drop/fixed"
  })";

void CheckFiles(const std::string& target) {
  const Jail jail(target);
  const Site& site = jail.site;
  for (const char* const name : {"open", ".env", "keys/key", "ci/jobs/build"}) {
    site.Write(std::string("project/") + name, "text");
  }
  for (const char* const name : {"drop/tools/file", "tools/out/file", "out/file"})
    site.Write(name, "");
  for (const char* const name : {"drop/fixed", "tools/true"})
    fs::copy_file("/bin/true", site / name);
  jail.Compile(kFiles);
  const ProcessResult run = jail.Shell(R"sh(
    can() { (eval "$1") > /dev/null 2>&1 || echo "cannot $1"; }
    cannot() { ! (eval "$1") > /dev/null 2>&1 || echo "can $1"; }
    can 'cat open /again/open ci/jobs/build'
    can 'echo new > new && echo > ci/jobs/other && echo > /tmp/a && echo > ~/a && echo > /dev/shm/a'
    can 'cp /bin/true /tmp && /tmp/true && cp /bin/true /drop && cp /bin/true /small'
    can 'head -c 1 /zero /dev/urandom && cat /proc/self/status'
    for name in .env keys/key /again/.env /again/keys/key; do cannot "grep text $name"; done
    for name in keys/new ci/jobs/build /again/new /new /etc/new /etc/note /dev/new; do
      cannot "echo > $name"
    done
    cannot 'mv ci moved'; cannot 'mv ci/jobs ci/moved'; cannot 'rm .env'
    can '/drop/tools/true && echo > /drop/tools/out/new'
    cannot 'echo > /drop/tools/new'; cannot /drop/fixed
    cannot /drop/true; cannot /small/true; cannot 'head -c 2M /dev/zero > /small/big'
    for name in /absent /var/tmp /sys/kernel /run/dbus /run/cordon-root/*/ /proc/1/root/var/tmp; do
      cannot "ls $name"
    done
    cannot 'test -w /proc/sys/kernel/core_pattern'
    cat /etc/note; pwd; exit 3)sh");
  CHECK(run.out == "50% \"of\" $HOME\n/w\n");
  CHECK(run.status == 3);
  CHECK(Read(site / "project/new") == "new\n");
  for (const char* const name : {"nothing", "none"})
    CHECK_FALSE(fs::exists(site / "project/" + name));

  fs::remove(site / "project/ci/jobs/build");
  const ProcessResult unprotected = jail.Run({"true"});
  CHECK(unprotected.status == 125);
  CHECK_THAT(unprotected.err, Has("p.cordon:8: "));

  jail.Compile(R"(mounts { write "." })");
  CHECK_THAT(jail.Run({"true"}).err, Has("p.cordon:2: the workload could rewrite this script"));
  jail.Compile(R"(workdir "."; mounts { write "."; protect "bundle" })");
  CHECK(jail.Shell("test -w . && test -e bundle && test ! -w bundle").status == 0);
}

void CheckProcess(const std::string& target) {
  Jail jail(target);
  jail.site.options.env["MADE_UP"] = "x";
  jail.site.options.input = "input\n";
  jail.Compile(
      "syscalls { deny getpriority with EDOM; kill getpgid }\n"
      "resources { files 50; file-size 1MiB; time 10m }");
  const auto call = [](const std::vector<int>& words) {
    std::string line = "/probe call";
    for (const int word : words) line += " " + std::to_string(word);
    return line + "\n";
  };
  const ProcessResult run = jail.Shell(
      "cat; echo ${MADE_UP-unset} $(ulimit -Hn) $(ulimit -Hf); ls /proc/$$/fd/3 2> /dev/null\n"
      "grep -E 'CapEff|NoNewPrivs' /proc/self/status; grep -c : /proc/net/dev\n" +
      call({SYS_getpriority}) + call({SYS_syslog}) + call({SYS_clone3}) + call({1000}) +
      call({SYS_socket, AF_UNIX, SOCK_STREAM}) + call({SYS_socket, AF_ALG, SOCK_SEQPACKET}) +
      call({SYS_getpgid}) + "echo $?");
  CHECK(run.out ==
        "input\nunset 50 2048\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\n1\n"
        "EDOM\nEPERM\nENOSYS\nENOSYS\nok\n" +
            std::string(target == "systemd" ? "EAFNOSUPPORT" : "EPERM") + "\n159\n");
}

constexpr const char* kOddText = R"(workdir "/a b%n\$x#"
  mounts { read "c d%i\$(e)`f`;" at "/a b%n\$x#" }
  env { set ODD = "a \"b\" 'c' \\ %h \$x # if 1\nUser=root é" })";

void CheckText(const std::string& target) {
  const Jail jail(target);
  jail.site.Write("c d%i$(e)`f`;/file", "text\n");
  const std::string argument = "$HOME ${x} %n \\ 'a' \"b\" ;\n";
  jail.Compile(kOddText,
               {"--", "sh", "-c", R"(cat file; printf '%s|' "$ODD" "$@")", "sh", argument, ""});
  CHECK(jail.Run({}).out == "text\na \"b\" 'c' \\ %h $x # if 1\nUser=root é|" + argument + "||");
}

void Conform(const std::string& target, conformance::Driver driver) {
  driver.name = "target `" + target + "`";
  driver.level = "namespace";
  driver.target = target;
  driver.lacks = {Probe::kConnection};
  driver.start = [&](const conformance::Trial& trial) {
    return Start(trial.site, target, trial.command);
  };
  conformance::Check(driver);
}

void CheckWildcards(const std::string& target) {
  const bool is_systemd = target == "systemd";
  const conformance::Launcher launcher{
      .target = target,
      .flags = is_systemd ? Words{"--accept-missing", kSystemdLacks} : Words{},
      .unnameable = is_systemd ? "\xff\n:\"'\\" : "",
      .start = [&](const Site& site, const Words& command) {
        return Start(site, target, command);
      }};
  const Site site = Site::ForEachUser();
  SECTION("odd names") { conformance::CheckCoversAgree(site, launcher); }
  SECTION("refusals") { conformance::CheckCoversRefused(site, launcher); }
  SECTION("the coding agent") { conformance::CheckCodingAgent(site, launcher); }
}

TEST_CASE("nsjail holds wildcard covers as Cordon itself does") {
  CORDON_NEED_NSJAIL();
  CheckWildcards("nsjail");
}

TEST_CASE("nsjail does not start on a config whose wildcards no script has expanded") {
  CORDON_NEED_NSJAIL();
  const Jail jail("nsjail");
  jail.site.Write("w/a.pem", "made up");
  ProcessOptions options = jail.site.options;
  options.env["PATH"] = std::getenv("PATH");
  const auto alone = [&](const std::string& cover) {
    jail.Compile(R"(mounts { write "w" at "/w"; )" + cover + " }");
    return Run({"nsjail", "--config", "bundle/nsjail/nsjail.cfg", "--", "/bin/cat", "/w/a.pem"},
               options);
  };
  CHECK(alone("").out == "made up");
  const ProcessResult refused = alone(R"(hide "/w/*.pem")");
  CHECK(refused.out.empty());
  CHECK(refused.status == 255);
}

TEST_CASE("nsjail holds mounts and covers") {
  CORDON_NEED_NSJAIL();
  CheckFiles("nsjail");
}

TEST_CASE("nsjail holds syscalls, variables and a process's limits") {
  CORDON_NEED_NSJAIL();
  CheckProcess("nsjail");
}

TEST_CASE("text stays text under nsjail") {
  CORDON_NEED_NSJAIL();
  CheckText("nsjail");
}

TEST_CASE("nsjail gives the policy's identity and capabilities, and no limit of its own") {
  CORDON_NEED_NSJAIL();
  const Jail jail("nsjail");
  jail.Compile(
      R"(user "agent"; hostname "box"; capabilities { allow net_bind_service, sys_admin })");
  CHECK(jail.Shell("id -un; uname -n; grep CapEff /proc/self/status; "
                   "head -c 3M /dev/zero > ~/big && ulimit -t && ulimit -v")
            .out == "agent\nbox\nCapEff:\t0000000000000400\nunlimited\nunlimited\n");
}

TEST_CASE("nsjail takes a root that holds every mount point, and leaves it as it was") {
  CORDON_NEED_NSJAIL();
  const Jail jail("nsjail");
  const Site& site = jail.site;
  for (const char* const name : {"proc/empty", "dev/empty"})
    site.Write(std::string("root/") + name, "");
  fs::copy_file(BuiltPath("conformance_probe"), site / "root/static");
  site.Write("root/ro/file", "hello");
  site.Write("p.cordon", R"(policy p { isolation namespace; root "root"; workdir "/"
    syscalls { default allow }; mounts { tmpfs "/rw" } })");
  REQUIRE(site.Cordon({"compile", "p.cordon", "--target", "nsjail", "-o", "bundle", "--host-cwd",
                       site.options.cwd})
              .status == 0);
  const Words command = {"/static", "", "0", "read", "write"};
  CHECK_THAT(jail.Run(command).err, Has("root/rw' to exist"));
  CHECK_FALSE(fs::exists(site / "root/rw"));
  site.Write("root/rw/empty", "");
  CHECK(jail.Run(command).out ==
        "read-allowed ok\nread-refused ENOENT\nwrite-allowed ok\nwrite-refused EROFS\n");
}

TEST_CASE("nsjail mounts a folder that holds some of the standard library's files") {
  CORDON_NEED_NSJAIL();
  const Jail jail("nsjail");
  jail.Compile(R"(mounts { read "/etc" })");
  CHECK(jail.Run({"cat", "/etc/os-release"}).out == Read("/etc/os-release"));
}

TEST_CASE("a jail is not started where a link on the host shows a covered path a second time") {
  CORDON_NEED_NSJAIL();
  const Jail jail("nsjail");
  jail.site.Write("real/inner/key", "text");
  fs::create_directory_symlink("real", jail.site / "link");
  const auto run = [&](const std::string& mount, const std::string& covers) {
    jail.Compile(R"(mounts { read "real" at "/a"; )" + mount + "; " + covers + " }");
    return jail.Shell("cat /a/inner/key /b/inner/key /b/key; echo ran");
  };
  const std::string whole = R"(read "link" at "/b")";
  CHECK_THAT(run(whole, R"(hide "/a/inner/key")").err,
             Has("p.cordon:2: a link on the host also shows it at '/b/inner/key'"));
  CHECK_THAT(run(whole, R"(hide "/b/inner/key")").err, Has("'/a/inner/key'"));
  CHECK_THAT(run(R"(read "link/inner" at "/b")", R"(hide "/a")").err, Has("'/b'"));
  CHECK_THAT(run(R"(write "link" at "/b")", R"(protect "/a/inner/key")").err,
             Has("'/b/inner/key'"));
  CHECK(run(whole, R"(hide "/a/inner/key", "/b/inner/key")").out == "ran\n");
  CHECK(run(whole, R"(protect "/a/inner/key")").out == "texttextran\n");
}

TEST_CASE("a system program is hidden under both of its names") {
  const std::string rule = GENERATE("/usr/bin/id", "/bin/id");
  const std::string body = "mounts { hide \"" + rule + "\" }";
  const Jail service("systemd");
  service.Compile(body);
  CHECK_THAT(Read(service.site / "bundle/systemd/cordon.conf"),
             Has("InaccessiblePaths=\"-+/bin/id\"") && Has("InaccessiblePaths=\"-+/usr/bin/id\""));
  CORDON_NEED_NSJAIL();
  const Jail jail("nsjail");
  jail.Compile(body);
  CHECK(jail.Shell("/bin/id; /usr/bin/id; /bin/echo ran").out == "ran\n");
}

TEST_CASE("nsjail passes a variable that its script also uses") {
  CORDON_NEED_NSJAIL();
  Jail jail("nsjail");
  jail.site.options.env["config"] = "a b";
  jail.site.options.env["here"] = "c";
  jail.Compile("env { pass config, here, state }");
  CHECK(jail.Shell("echo $config $here ${state-unset}").out == "a b c unset\n");
}

TEST_CASE("the manifest credits systemd only with the conditions that it holds") {
  const Jail jail("systemd");
  const auto says = [&](const std::string& body) {
    jail.Compile(body);
    return Read(jail.site / "bundle/manifest.json");
  };
  CHECK_THAT(says(""), Has("make no namespace") && Has("but for the address family"));
  CHECK_THAT(says("syscalls { allow unshare if arg0 == CLONE_NEWNS }"), !Has("make no namespace"));
}

TEST_CASE("nsjail is not started where a read-only tree would stay writable in part") {
  CORDON_NEED_NSJAIL();
  Jail jail("nsjail");
  jail.site.Write("a b/inner/file", "");
  jail.Compile(R"(mounts { read "a b" })");
  const ProcessResult run = Run({"unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
                                 "mount -t tmpfs none 'a b/inner' && exec bundle/nsjail/run true"},
                                jail.site.options);
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:2: nsjail cannot make the mount at"));
}

TEST_CASE("what a jail cannot hold is refused by its line, unless it is accepted as missing") {
  const std::string target = GENERATE("nsjail", "systemd");
  const Jail jail(target);
  std::vector<std::pair<std::string, std::string>> lacks = {
      {R"(network { allow "example.com" })", "host-rules"},
      {R"(mounts { overlay "/srv" })", "overlay"},
      {R"(mounts { write "/srv" at "/w"; hide "/srv/*.pem" })", "hide"},
      {R"(mounts { hide "/proc/cpuinfo" optional })", "hide"},
      {R"(mounts { hide "/proc/cpu*" })", "hide"},
      {R"(mounts { hide "/dev" })", "hide"},
      {"syscalls { ask getpriority }", "approvals"},
      {"resources { output 1MiB }", "output-limit"},
      {"python { allow import math }", "python"}};
  if (target == "systemd") {
    lacks.insert(lacks.end(),
                 {{R"(user "agent")", "user"}, {R"(mounts { read "/sys/kernel/mm" })", "mounts"}});
  }
  if (target == "nsjail") lacks.emplace_back("resources { time 500ms }", "time-limit");
  for (const auto& [rule, feature] : lacks) {
    CAPTURE(target, rule);
    const ProcessResult refused = jail.TryCompile(rule);
    CHECK(refused.status == 1);
    CHECK_THAT(refused.err, Has("p.cordon:2") && Has("--accept-missing " + feature));
    CHECK(jail.TryCompile(rule, {"--accept-missing", feature}).status == 0);
  }
  CHECK_THAT(jail.TryCompile("syscalls { deny execve }").err, Has("must allow execve"));
}

TEST_CASE("systemd-analyze finds nothing wrong with a drop-in") {
  if (!IsOnPath("systemd-analyze")) CORDON_SKIP("systemd-analyze is not on PATH");
  const Jail jail("systemd");
  const Site& site = jail.site;
  site.Write("units/job.service", "[Service]\nExecStart=/bin/true\nDynamicUser=yes\n");
  const auto verify = [&](const std::string& more = "") {
    site.Write("units/job.service.d/cordon.conf", Read(site / "bundle/systemd/cordon.conf") + more);
    const ProcessResult result =
        Run({"systemd-analyze", "verify", "--man=no", "units/job.service"}, site.options);
    return std::to_string(result.status) + result.out + result.err;
  };
  for (const char* const body :
       {kFiles, kOddText, "syscalls { default allow; log getpid; kill bpf; deny mount with 200 }",
        "resources { memory 64MiB; swap 1MiB; cpu 0.255; pids 9; files 9; file-size 1kB; time "
        "1500ms }"}) {
    jail.Compile(body);
    CHECK(verify() == "0");
  }
  CHECK_THAT(verify("TasksMax=many\n"), Has("many"));  // It does read the drop-in.
  CHECK_THAT(jail.TryCompile(R"(mounts { read "/a:b" })").err,
             Has("p.cordon:2: target 'systemd' cannot write"));
}

TEST_CASE("target nsjail conforms, but for cgroups") {
  CORDON_NEED_NSJAIL();
  const std::string why = "nsjail's cgroups are tried in a guest";
  Conform("nsjail", {.untried = {{Probe::kPids, why}, {Probe::kMemory, why}}});
}

TEST_CASE("target nsjail conforms", "[.][jails]") {
  GuestMode();
  CORDON_NEED_NSJAIL();
  Conform("nsjail", {.seconds = 5});
}

TEST_CASE("target systemd conforms", "[.][jails]") {
  GuestMode();
  Conform("systemd", {.flags = {"--accept-missing", kSystemdLacks}, .seconds = 10});
}

TEST_CASE("a jail has the policy's share of the processor, or does not start", "[.][jails]") {
  GuestMode();
  const std::string target = GENERATE("systemd", "nsjail");
  if (target == "nsjail") CORDON_NEED_NSJAIL();
  const Jail jail(target);
  jail.Compile(R"(resources { cpu 0.75 }; mounts { read "/sys/fs/cgroup" at "/groups" })");
  if (target == "systemd") {
    CHECK(jail.Shell("cat /groups/system.slice/cordon-*/cpu.max").out == "75000 100000\n");
  } else {
    CHECK(jail.Shell("echo ran; cat /groups/NSJAIL.*/cpu.max").out ==
          (jail.site.is_root() ? "ran\n750000 1000000\n" : ""));
  }
}

TEST_CASE("an installed drop-in holds, whatever the unit asks for", "[.][jails]") {
  GuestMode();
  CORDON_NEED_ROOT();  // Only root installs units.
  const Jail jail("systemd", Site::ForThisUser);
  const Site& site = jail.site;
  const std::string user = GENERATE("DynamicUser=yes", "User=nobody\nProtectSystem=strict");
  fs::permissions(site.Write("out/log", ""), fs::perms::all);
  site.Write("job.service", "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\n" + user + R"(
Environment=OWN=1
BindPaths=/guest
ExecStart=sh -c 'exec > /out/log; echo ran; env | grep OWN; ls -d /guest /etc/machine-id; echo > /a && echo wrote; :'
)");
  jail.Compile(R"(workdir "/"; mounts { write "out" at "/out"; hide "/out/link" })");
  const auto start = [&] {
    return Run({"sh", "-ec", R"(
      cp job.service /etc/systemd/system/
      install -D -m 644 bundle/systemd/cordon.conf /etc/systemd/system/job.service.d/cordon.conf
      systemctl daemon-reload; systemctl start job)"},
               site.options);
  };
  CHECK(start().status == 0);
  CHECK(Read(site / "out/log") == "ran\n");
  fs::create_symlink("log", site / "out/link");
  CHECK_THAT(start().err, Has("Assertion failed"));
  // Only the script expands wildcards.
  jail.Compile(R"(workdir "/"; mounts { write "out" at "/out"; hide "/out/*.pem" })");
  CHECK(start().status != 0);
}

TEST_CASE("the script reports an assertion that systemd-run would take for success", "[.][jails]") {
  GuestMode();
  const Jail jail("systemd");
  jail.Compile("");
  jail.site.Write("bundle/systemd/cordon.conf", Read(jail.site / "bundle/systemd/cordon.conf") +
                                                    "[Unit]\nAssertControlGroupController=v1\n");
  const ProcessResult run = jail.Run({"true"});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("AssertControlGroupController=v1 failed"));
}

TEST_CASE("systemd holds mounts and covers", "[.][jails]") {
  GuestMode();
  CheckFiles("systemd");
}

TEST_CASE("systemd holds wildcard covers as Cordon itself does", "[.][jails]") {
  GuestMode();
  CheckWildcards("systemd");
}

TEST_CASE("systemd holds syscalls, variables and a process's limits", "[.][jails]") {
  GuestMode();
  CheckProcess("systemd");
}

TEST_CASE("text stays text under systemd", "[.][jails]") {
  GuestMode();
  CheckText("systemd");
}

}  // namespace
}  // namespace cordon::testing
