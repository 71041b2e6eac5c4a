// QEMU emulates here. Firecracker needs KVM and its jailer needs root, so the case [nested] runs
// the cases [kvm] in tools/guest.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/commands/vm_boot/host_files.h"
#include "runtime-enforcer/testing/conformance/suite.h"
#include "runtime-enforcer/testing/prepared_guest.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;
namespace vm_boot = enforcer::vm_boot;
using nlohmann::json;

#define NEEDS_QEMU                                                \
  if (!IsOnPath("qemu-system-x86_64") || PreparedGuest().empty()) \
  CORDON_SKIP("QEMU or apt is not installed")

void Equip(Site& site) {
  site.options.env["CORDON_VM_DIR"] = PreparedGuest();
  site.options.env["PATH"] = site.Outside("") + ":" + std::getenv("PATH");
  site.options.env["TMPDIR"] = fs::path(site.Write("tmp/.keep", "")).parent_path();
}

ProcessResult Compile(const Site& site, const std::string& target, const std::string& body,
                      const Words& flags = {}) {
  site.Write("p.cordon", "policy p extends std.base {\n" + body + "\n}\n");
  Words line = {"compile", "p.cordon", "--target", target, "-o", "b", "--host-cwd", site / ""};
  line.insert(line.end(), flags.begin(), flags.end());
  return site.Cordon(line);
}

Words RunLine(const std::string& bundle, const std::string& target, const Words& command) {
  Words line = {bundle + "/" + target + "/run"};
  if (target == "qemu") line.insert(line.end(), {"--accept-missing", "kvm"});
  line.insert(line.end(), command.begin(), command.end());
  return line;
}

ProcessResult Shell(const Site& site, const std::string& target, const std::string& body,
                    const std::string& script) {
  const ProcessResult compiled = Compile(site, target, body);
  INFO(compiled.err);
  REQUIRE(compiled.status == 0);
  ProcessResult result = Run(RunLine(site / "b", target, {"sh", "-c", script}), site.options);
  UNSCOPED_INFO(result.out << result.err);
  return result;
}

bool IsTidy(const Site& site) { return Run({"ls", site / "tmp"}).out.empty(); }

void Conforms(const std::string& target) {
  conformance::Check({.name = "target `" + target + "`",
                      .level = "microvm",
                      .target = target,
                      .extra = "vm { memory 1GiB }",  // So that the limit is reached first.
                      .lacks = {conformance::Probe::kConnection},
                      .start =
                          [&](const conformance::Trial& trial) {
                            return Run(RunLine(trial.bundle, target, trial.command),
                                       trial.site.options);
                          },
                      .prepare = Equip});
}

// Each case writes five seconds' worth after a pause, of which one second's worth may pass
// unthrottled. Only a lower bound is checked. The second case's blocks are larger than
// Firecracker's bucket.
void CheckRateLimiter(const Site& site, const std::string& target) {
  site.Write("rw/file", "");
  for (const auto& [rate, blocks] :
       {std::pair{"4MiB", "bs=256K count=80"}, {"400KiB", "bs=400K count=5"}}) {
    CAPTURE(rate);
    const ProcessResult result =
        Shell(site, target,
              R"(mounts { write "rw" at "/w" }; resources { io )" + std::string(rate) + " }",
              "sleep 2; a=$(date +%s%N); dd if=/dev/zero of=/w/x oflag=direct status=none " +
                  std::string(blocks) + "; echo $((($(date +%s%N) - a) / 1000000)); rm /w/x");
    REQUIRE(result.status == 0);
    CHECK(std::stoi(result.out) > 3800);
  }
}

TEST_CASE("target qemu conforms") {
  NEEDS_QEMU;
  Conforms("qemu");
}

TEST_CASE("a guest gets copies of the files, and its changes come back") {
  NEEDS_QEMU;
  Site site = Site::ForOrdinaryUser();
  Equip(site);
  site.options.env["GREETING"] = "a 'b'\n";
  for (const char* const name : {"rw/old", "rw/kept", "rw/Makefile", "rw/folder/x", "one", "two"})
    site.Write(name, "old\n");
  site.Write("rw/a/key.pem", "made up");
  const ProcessResult result = Shell(site, "qemu", R"(
      user "agent"; hostname "box"; workdir "/w"; env { pass GREETING }; vm { disk 2MiB }
      resources { files 64 }
      mounts {
        write "rw" at "/w"; write "one" at "/one"; read "absent" optional
        hide "/w/**/*.pem"; protect "/w/Makefile"; hide "/usr/bin/tar"
      })",
                                     R"sh(exec 2>/dev/null
      printf '%s@%s %s %s' "$(id -un)" "$(uname -n)" "$(ulimit -n)" "$GREETING"
      cat a/key.pem /usr/bin/tar; echo new >Makefile || echo protected
      head -c 3M /dev/zero >big || echo full; rm big
      rm old; mv folder moved; ln -s kept link; printf '\377\0\r\n' | tee 'new file' /one
      chmod 755 'new file'; echo planted >late.pem; exit 3)sh");
  CHECK(result.out == std::string("agent@box 64 a 'b'\nprotected\nfull\n\377\0\r\n", 38));
  CHECK(Run({"sh", "-c", "find . -mindepth 1 -printf '%P %y %m\\n' | LC_ALL=C sort"},
            {.cwd = site / "rw"})
            .out ==
        "Makefile f 644\na d 755\na/key.pem f 644\nkept f 644\nlink l 777\nmoved d 755\n"
        "moved/x f 644\nnew file f 755\n");
  CHECK(Read(site / "rw/a/key.pem") == "made up");
  CHECK(Read(site / "one") == std::string("\377\0\r\n", 4));
  CHECK(result.status == 125);
  CHECK_THAT(result.err, Has("late.pem': it is hidden by p.cordon:7") && Has("exited with 3"));
}

TEST_CASE("the host holds a result disk to the policy") {
  const Scratch scratch;
  for (const char* const name : {"w/secret", "w/Makefile", "w/ro/file", "w/file"})
    scratch.Write(name, name);
  const auto path = [&](const char* name) { return Path{.rest = (scratch / name).substr(1)}; };
  GuestPlan plan{.disks = {0, 1}};
  plan.policy.mounts = {{MountKind::kWrite, path("w"), path("w")},
                        {MountKind::kRead, path("w/ro"), path("w/ro")}};
  plan.policy.covers = {{Cover::Kind::kHide, path("w/secret")},
                        {Cover::Kind::kProtect, path("w/Makefile")}};
  vm_boot::GuestJob job;
  fs::create_directory(scratch / "store");
  const auto steps = Must(vm_boot::ResolveFiles(plan, {scratch / "store", {}, {}, INT32_MAX}, job));
  Must(vm_boot::CopyIn(steps, scratch / "tree"));
  CHECK(Read(scratch / "tree" + scratch / "w/secret").empty());
  CHECK(Read(scratch / "tree" + scratch / "w/ro/file") == "w/ro/file");

  const auto change = [](mode_t mode, const std::string& name, const std::string& bytes = "") {
    const vm_boot::ChangeHeader header{mode, static_cast<uint32_t>(name.size()), bytes.size()};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) + name + bytes;
  };
  const auto outcome = [&](const std::string& changes) {
    const std::string disk =
        scratch.Write("disk", std::string(vm_boot::kFirstChangeAt, '\0') + changes + change(0, ""));
    const UniqueFd fd(::open(disk.c_str(), O_RDONLY | O_CLOEXEC));
    fs::remove_all(scratch / "changes");
    overlay::ChangeSet set{.folder = scratch / "changes", .started = INT64_MAX};
    auto refusals = vm_boot::CopyOut(fd.get(), steps, set);
    return refusals ? llvm::join(*refusals, "\n") : ErrorText(refusals.takeError());
  };
  constexpr mode_t kFile = S_IFREG | 0644;
  for (const char* const name : {"w/secret", "w/Makefile", "w/ro/file", "w/ro", "w"}) {
    CHECK_THAT(outcome(change(kFile, scratch / name, "x")), Has("does not let"));
    CHECK_THAT(outcome(change(0, scratch / name)), Has("does not let"));
  }
  for (const char* const name : {"other", "w/../other", "w//file", "w/file/"})
    CHECK_THAT(outcome(change(kFile, scratch / name, "x")), Has("in no `write` mount"));
  CHECK_THAT(outcome(change(S_IFLNK | 0777, scratch / "w/link", scratch.path()) +
                     change(kFile, scratch / "w/link/other", "x")),
             Has("the folder that holds it would not be there"));
  CHECK_FALSE(fs::exists(scratch / "other"));
  CHECK_THAT(outcome(change(S_IFCHR, scratch / "w/device")), Has("damaged"));
  const std::string whole = change(kFile, scratch / "w/file", std::string(100, 'x'));
  CHECK_THAT(outcome(whole.substr(0, whole.size() - 50)), Has("damaged"));
  for (const char* const name : {"w/secret", "w/Makefile", "w/ro/file", "w/file"})
    CHECK(Read(scratch / name) == name);
  CHECK(outcome(change(S_IFREG | 04755, scratch / "w/file", "new")).empty());
  CHECK(Read(scratch / "w/file") == "new");
  CHECK((fs::status(scratch / "w/file").permissions() & fs::perms::set_uid) == fs::perms::none);
}

TEST_CASE("the machine's targets answer for every rule") {
  const Site site = Site::ForThisUser();
  const std::string target = GENERATE("firecracker", "qemu");
  for (const auto& [rule, feature] :
       std::map<std::string, std::string>{{R"(mounts { overlay "/srv" })", "overlay"},
                                          {R"(mounts { device "/dev/fuse" })", "devices"},
                                          {R"(mounts { socket "/run/x" })", "sockets"},
                                          {R"(network { allow "example.com" })", "host-rules"},
                                          {"syscalls { ask getpriority }", "approvals"},
                                          {"syscalls { log getpriority }", "syscall-actions"},
                                          {R"(root "/srv")", "root"}}) {
    CHECK_THAT(Compile(site, target, rule).err, Has("p.cordon:2: ") && Has("[" + feature + "]"));
    CHECK(Compile(site, target, rule, {"--accept-missing", feature}).status == 0);
  }
  CHECK_THAT(Compile(site, target, "", {"--arch", "aarch64"}).err, Has("only x86_64"));
  CHECK((Compile(site, target, "vm { cpus 33 }").status == 0) == (target == "qemu"));

  const std::string sized = "vm { cpus 2; memory 300MiB }; resources { io 5MB; cpu 1.5 }";
  REQUIRE(Compile(site, target, sized).status == 0);
  const std::string start = Read(site / ("b/" + target + "/start"));
  if (target == "qemu") {
    CHECK_THAT(start, Has("-smp 2") && Has("-m 300M") && Has("throttling.bps-write=5000000"));
  } else {
    const json vm = json::parse(Read(site / "b/firecracker/vm.json"));
    CHECK(vm["machine-config"] == json{{"vcpu_count", 2}, {"mem_size_mib", 300}, {"smt", false}});
    CHECK(vm["drives"][1]["rate_limiter"]["bandwidth"] ==
          json{{"size", 2'500'000}, {"refill_time", 500}});
    CHECK_THAT(start, Has("--cgroup 'cpu.max=150000 100000'"));
  }
  const std::string manifest = Read(site / "b/manifest.json");
  REQUIRE(Compile(site, target, sized).status == 0);
  CHECK(Read(site / "b/manifest.json") == manifest);
}

TEST_CASE("no machine starts where a rule would not hold") {
  NEEDS_QEMU;
  Site site = Site::ForThisUser();
  Equip(site);
  site.Write("image", "");
  for (const auto& [rule, cause] : std::map<std::string, std::string>{
           {R"(minimum qemu "999")", "needs qemu 999 or later"},
           {R"(minimum kernel "99.1")", "needs kernel 99.1 or later"},
           {R"(vm { image "image" digest "sha256:)" + std::string(64, '0') + "\" }",
            "not the one that the policy pins"},
           {R"(mounts { read "absent" })", "does not exist"},
           {R"(mounts { read "/sys/class" })", "has its own root"}}) {
    const ProcessResult result = Shell(site, "qemu", rule, "echo ran");
    CHECK(result.status == 125);
    CHECK(result.out.empty());
    CHECK_THAT(result.err, Has("p.cordon:2: ") && Has(cause));
  }
  CHECK(IsTidy(site));
}

// Replaces QEMU with a script, for behaviour that a real VMM cannot be made to show. The script
// starts in the machine's folder.
void StandInForQemu(Site& site, const std::string& script) {
  const fs::path program =
      site.Write("bin/qemu-system-x86_64",
                 "#!/bin/sh\n[ \"$1\" != --version ] || exec echo 7.2\n" + script + "\n");
  fs::permissions(program, fs::perms::owner_exec, fs::perm_options::add);
  site.options.env["PATH"] = program.parent_path().string() + ":" + site.options.env["PATH"];
}

TEST_CASE("run takes its flags, and says how a monitor ended") {
  NEEDS_QEMU;
  Site site = Site::ForThisUser();
  Equip(site);
  StandInForQemu(site, "echo \"$@\"; kill -s KILL $$");
  REQUIRE(Compile(site, "qemu", R"(minimum qemu "999"; vm { memory 100KB })").status == 0);
  const std::string run = site / "b/qemu/run";
  const ProcessResult result =
      Run({run, "--accept-missing", "kvm", "--accept-missing=minimum", "--", "true"}, site.options);
  CHECK(result.status == 125);
  CHECK_THAT(result.out, Has(" -m 1M "));
  CHECK_THAT(result.err, Has("monitor was killed by signal 9"));
  CHECK_THAT(Run({run, "--help"}, site.options).err, Has("usage: run"));
}

TEST_CASE("a reader that stalls holds up neither a limit nor a signal") {
  NEEDS_QEMU;
  Site site = Site::ForThisUser();
  Equip(site);
  const bool limited = GENERATE(true, false);
  StandInForQemu(site, "trap 'touch " + site / "stopped" + "; exit' TERM; head -c " +
                           (limited ? "2M" : "65M") + " /dev/zero; while sleep 0.1; do :; done");
  REQUIRE(Compile(site, "qemu", limited ? "resources { output 1MiB }" : "").status == 0);
  REQUIRE(::mkfifo((site / "pipe").c_str(), 0600) == 0);
  const UniqueFd reader(::open((site / "pipe").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  Process run({"sh", "-c", "exec b/qemu/run --accept-missing kvm true >pipe"}, site.options);
  REQUIRE(Eventually([&] { return fs::exists(site / "stopped"); }));
  ::kill(run.pid(), SIGTERM);
  CHECK(run.Wait().status == 128 + SIGTERM);
  CHECK(IsTidy(site));
}

TEST_CASE("under sudo the user's store is hidden, and nothing is added to it") {
  NEEDS_QEMU;
  CORDON_NEED_ROOT();
  Site site = Site::ForThisUser();
  Equip(site);
  StandInForQemu(site, "grep -aoE 'made-up-(key|note)' files");
  site.Write("home/store/key", "made-up-key");
  site.Write("home/note", "made-up-note");
  site.Write("image", "");
  site.options.env["CORDON_HOME"] = site / "home/store";
  REQUIRE(::chown((site / "home/store").c_str(), 65534, 65534) == 0);
  const ProcessResult result =
      Shell(site, "qemu",
            R"(mounts { read "home" }; vm { disk 1MiB; image "image" digest "sha256:)" +
                Sha256Hex("") + "\" }",
            "true");
  CHECK(result.out == "made-up-note\n");
  CHECK(Run({"ls", site / "home/store"}).out == "key\n");
}

TEST_CASE("QEMU's machine is held to its rates, and stops when it is told to", "[.slow]") {
  NEEDS_QEMU;
  Site site = Site::ForThisUser();
  Equip(site);
  CheckRateLimiter(site, "qemu");
  const ProcessResult flood = Shell(site, "qemu", "resources { output 1000B }", "yes");
  CHECK(flood.status == 137);
  CHECK(flood.out.size() == 1000);
  CHECK(Run(RunLine(site / "b", "qemu", {"absent"}), site.options).status == 127);

  Process run(RunLine(site / "b", "qemu", {"sh", "-c", "echo up; sleep 1000"}), site.options);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  ::kill(run.pid(), SIGTERM);
  CHECK(run.Wait().status == 128 + SIGTERM);
  CHECK(IsTidy(site));
}

TEST_CASE("a pinned kernel, initrd and image boot", "[.slow]") {
  NEEDS_QEMU;
  Site site = Site::ForThisUser();
  Equip(site);
  const json prepared = json::parse(site.Cordon({"vm", "show", "--format", "json"}).out);
  std::string pins;
  for (const auto& [part, key] :
       {std::pair{"kernel", "kernel"}, {"initrd", "initrd"}, {"root", "image"}}) {
    pins += std::string(key) + " " + prepared[part]["path"].dump() +
            " digest \"sha256:" + prepared[part]["sha256"].get<std::string>() + "\"\n";
  }
  site.options.env.erase("CORDON_VM_DIR");
  CHECK(Shell(site, "qemu", "vm {\n" + pins + "}", "uname -r").out ==
        prepared["kernel_release"].get<std::string>() + "\n");
}

TEST_CASE("target firecracker conforms", "[.kvm]") { Conforms("firecracker"); }

TEST_CASE("Firecracker runs jailed, in its cgroup and at its rate", "[.kvm]") {
  Site site = Site::ForThisUser();
  Equip(site);
  CheckRateLimiter(site, "firecracker");

  REQUIRE(Compile(site, "firecracker", "vm { memory 200MiB }; resources { cpu 1.5 }").status == 0);
  Process run(RunLine(site / "b", "firecracker", {"sleep", "1000"}), site.options);
  const auto ask = [](const std::string& script) {
    return Run({"sh", "-c", "cd /sys/fs/cgroup/firecracker/cordon-* && " + script}).out;
  };
  // KVM puts a kernel thread of its own into the group.
  const std::string enter =
      R"(for p in $(cat cgroup.procs); do grep -qx firecracker /proc/$p/comm && cd /proc/$p; done; )";
  REQUIRE(Eventually([&] { return ask(enter + "cat comm") == "firecracker\n"; }));
  CHECK(ask("cat cpu.max memory.max") == "150000 100000\n" + std::to_string(328 << 20) + "\n");
  CHECK_THAT(ask(enter + "cat status && ls root/"),
             Has("CapEff:\t0000000000000000") && !Has("Uid:\t0") && Has("vm.json") && !Has("usr"));
  ::kill(run.pid(), SIGTERM);
  CHECK(run.Wait().status == 128 + SIGTERM);
  CHECK(ask("echo left").empty());
  CHECK(IsTidy(site));
}

TEST_CASE("level microvm conforms on Firecracker", "[.kvm]") {
  conformance::Check({.name = "level `microvm`, on Firecracker",
                      .level = "microvm",
                      .extra = "vm { memory 1GiB }",
                      .prepare = Equip});
}

TEST_CASE("Firecracker is chosen where there is KVM, and limits the network card", "[.kvm]") {
  Site site = Site::ForOrdinaryUser();
  Equip(site);
  site.Write("www/file", std::string(1'100'000, 'x'));
  const Process server({"busybox", "httpd", "-f", "-p", "127.0.0.1:8080", "-h", site / "www"});
  site.Write("p.cordon", R"(policy p extends std.base {
      minimum firecracker "1.0"; vm { bandwidth 50KB }; network { allow "127.0.0.1:8080" }
  })");
  const ProcessResult result = site.Run(
      {"busybox", "time", "-f", "%e", "busybox", "wget", "-qO-", "http://127.0.0.1:8080/file"});
  REQUIRE(result.status == 0);
  CHECK(result.out.size() == 1'100'000);
  CHECK(std::stod(result.err) > 19);  // Two buckets of 64 KiB may pass unthrottled.
  CHECK(site.Record("/mechanisms/vmm") == "firecracker");
  CHECK_THAT(site.Record("/mechanisms/vmm_version"), Has("1."));
  CHECK_THAT(site.Cordon({"doctor"}).out, Has("\nfirecracker      ok       version 1."));
}

TEST_CASE("Firecracker starts from a snapshot that no guest can change", "[.kvm]") {
  Site site = Site::ForOrdinaryUser();
  Equip(site);
  site.Write("p.cordon", "policy p extends std.base { vm { memory 256MiB } }");
  std::set<std::string> seen;
  const auto start = [&] {
    const ProcessResult result =
        site.Shell("test ! -e /tmp/f && od -An -N16 -tx1 /dev/urandom | tee /tmp/f");
    INFO(result.err);
    REQUIRE(result.status == 0);
    CHECK(seen.insert(result.out).second);
    const json facts = json::parse(site.Record("/mechanisms"));
    return Words{facts.at("guest_start"), facts.value("guest_snapshot_failure", "")};
  };
  CHECK(start() == Words{"snapshot", ""});
  const fs::path saved = *fs::directory_iterator(site.Outside("store/boot/snapshots"));
  struct stat status;
  REQUIRE(::stat(saved.c_str(), &status) == 0);
  CHECK(status.st_blocks * S_BLKSIZE < 200 << 20);
  CHECK(start() == Words{"snapshot", ""});
  std::fstream(saved).seekp(200 << 20) << "damage";
  CHECK(start() == Words{"snapshot", "it was damaged"});
  site.options.env["CORDON_VM_SNAPSHOTS"] = "off";
  CHECK(start() == Words{"boot", ""});
}

TEST_CASE("Firecracker's cases pass in a guest that has KVM", "[.nested]") {
  NEEDS_QEMU;
  if (!IsOnPath("firecracker") || !IsOnPath("jailer"))
    CORDON_SKIP("firecracker and jailer are not on PATH");
  const std::string self = Must(RealPath("/proc/self/exe"));
  Words line = {SourcePath("tools/guest"), "--kvm", "--with", self, "--with", PreparedGuest()};
  for (const char* const built : {"cordon", "probe", "conformance_probe", "libexec"})
    line.insert(line.end(), {"--with", BuiltPath(built)});
  std::string path = "PATH=/usr/bin:/usr/sbin";
  for (const std::string program : {"firecracker", "jailer"}) {
    const std::string file =
        llvm::StringRef(Run({"sh", "-c", "command -v " + program}).out).rtrim().str();
    if (!file.starts_with("/usr/")) line.insert(line.end(), {"--with", file});
    path += ":" + fs::path(file).parent_path().string();
  }
  line.insert(line.end(), {"--", "env", path, "CORDON_TEST_GUEST=" + PreparedGuest(), "sh", "-c",
                           R"(chmod 666 /dev/kvm /dev/net/tun && exec "$0" '[kvm]')", self});
  const ProcessResult result = Run(line);
  INFO(result.err);
  CHECK_THAT(result.out, Has("All tests passed"));
  CHECK(result.status == 0);
}

}  // namespace
}  // namespace cordon::testing
