// The hidden cases change the machine's sysctls, so tools/guest runs them, by their tags.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/guest.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

using nlohmann::json;

json Checks(const ProcessResult& result) {
  INFO(result.err);
  const json report = json::parse(result.out);
  CHECK(report.at("version") == 1);
  json checks;
  for (const json& check : report.at("checks")) {
    CAPTURE(check);
    CHECK(check.contains("fix") == (check.at("status") != "ok"));
    checks[check.at("name").get<std::string>()] = check;
  }
  return checks;
}

ProcessResult Doctor(const Site& site) { return site.Cordon({"doctor", "--format", "json"}); }

// Makes a call fail, as a container's filter would.
void Forbid(uint32_t call) {
  std::array<sock_filter, 4> code = {{{BPF_LD | BPF_W | BPF_ABS},
                                      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog program{code.size(), code.data()};
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

TEST_CASE("doctor agrees with run, and leaves nothing behind") {
  const Site site = Site::ForEachUser();
  const auto listing = [&] { return Run({"find", site.Outside("")}).out; };
  const std::string before = listing();
  const ProcessResult result = Doctor(site);
  CHECK(result.status == 0);
  CHECK(listing() == before);

  const json checks = Checks(result);
  for (const char* const name : {"user-namespaces", "seccomp", "landlock", "ptrace", "store",
                                 "host-config", "level-namespace", "overlay", "network"}) {
    CAPTURE(checks.at(name));
    CHECK(checks.at(name).at("status") == "ok");
  }
  for (const auto& [name, rule] : {std::pair{"memory-limit", "memory 16MiB"},
                                   std::pair{"cpu-limit", "cpu 1"},
                                   {"pids-limit", "pids 4"}}) {
    site.Policy(std::string("resources { ") + rule + " }");
    CHECK((site.Run({"true"}).status == 0) == (checks.at(name).at("status") == "ok"));
  }
  CHECK_THAT(site.Cordon({"doctor"}).out, Has("\nlandlock         ok       ABI "));
}

TEST_CASE("doctor notices a mechanism that is there but refused") {
  Site site = Site::ForEachUser();
  const auto [name, call] =
      GENERATE(table<std::string, uint32_t>({{"seccomp", SYS_seccomp},
                                             {"landlock", SYS_landlock_restrict_self},
                                             {"ptrace", SYS_ptrace},
                                             {"user-namespaces", SYS_unshare},
                                             {"level-namespace", SYS_pivot_root}}));
  site.options.before_exec = [call = call] { Forbid(call); };
  const ProcessResult result = Doctor(site);
  CHECK(result.status == 1);
  CHECK_THAT(Checks(result).at(name).at("detail").get<std::string>(), Has("not permitted"));
}

TEST_CASE("doctor names a store that cannot be used, and goes on") {
  Site site = Site::ForEachUser();
  site.options.env["CORDON_HOME"] = site.Write("file", "") + "/store";
  const ProcessResult result = Doctor(site);
  CHECK(result.status == 1);
  const json checks = Checks(result);
  CHECK(checks.at("store").at("fix") == "set CORDON_HOME to a folder of your own");
  CHECK(checks.at("level-namespace").at("status") == "ok");
}

TEST_CASE("doctor says why /dev/net/tun cannot be opened, and the fix") {
  const Site site = Site::ForEachUser();
  // The inner namespace drops the capabilities that would let it open any file.
  const auto finding = [&](const std::string& setup) {
    return Checks(site.Script("unshare -rm sh -ec 'mount -t tmpfs dev /dev; mkdir /dev/net; " +
                              setup + "; unshare --map-user 1 \"$0\" doctor --format json' \"$0\""))
        .at("vm-network")
        .dump();
  };
  CHECK_THAT(finding(":"), Has("No such file") && Has("modprobe tun"));
  CHECK_THAT(finding("umask 777; : >/dev/net/tun; umask 22"), Has("denied") && Has("chmod 666"));
  CHECK((Checks(Doctor(site)).at("vm-network").at("status") == "ok") ==
        (site.Script(": <>/dev/net/tun").status == 0));
}

// `wrapper` is a command that goes on to execute its arguments.
void CheckDiagnosis(const Site& site, const std::string& wrapper, const std::string& fix) {
  site.Policy("capabilities { allow net_bind_service }");  // This needs a second user namespace.
  const ProcessResult run = site.Script(wrapper + " \"$0\" run -p p.cordon -- echo ran");
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has(fix) && Has("`isolation process`"));
  const ProcessResult doctor = site.Script(wrapper + " \"$0\" doctor --format json");
  CHECK(doctor.status == 1);
  CHECK_THAT(Checks(doctor).at("level-namespace").at("fix").get<std::string>(), Has(fix));
}

TEST_CASE("a sysctl that allows too few namespaces is named, and nothing runs") {
  const Site site = Site::ForEachUser();
  const auto with = [](const std::string& name, const std::string& value) {
    return "unshare -r sh -c 'echo " + value + " >/proc/sys/user/" + name + " && exec \"$@\"' sh";
  };
  CheckDiagnosis(site, with("max_user_namespaces", "0"), "sysctl user.max_user_namespaces=");
  CheckDiagnosis(site, with("max_user_namespaces", "1"), "sysctl user.max_user_namespaces");
  CheckDiagnosis(site, with("max_net_namespaces", "0"), "sysctl user.max_net_namespaces=");
}

TEST_CASE("Debian's and Ubuntu's switches are named", "[.v2]") {
  const Site site = Site::ForOrdinaryUser();
  AsGuestRoot("echo 0 >/proc/sys/kernel/unprivileged_userns_clone");
  CheckDiagnosis(site, "", "sysctl kernel.unprivileged_userns_clone=1");
  // Debian's kernel lacks Ubuntu's sysctl, so a file imitates it while another sysctl does the
  // refusing.
  AsGuestRoot(
      "mount -t tmpfs none /proc/sys/kernel; "
      "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
  CheckDiagnosis(site, "", "'" + site.Outside("cordon") + "' a profile with `userns,`");
  AsGuestRoot("umount /proc/sys/kernel; echo 1 >/proc/sys/kernel/unprivileged_userns_clone");
}

TEST_CASE("doctor reads the host's config, and does not run what that forbids", "[.v2]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  AsGuestRoot("mkdir /etc/cordon; cd /etc/cordon; echo '{' >host.json");
  const ProcessResult broken = Doctor(site);
  CHECK(broken.status == 1);
  CHECK(Checks(broken).at("host-config").at("status") == "missing");

  AsGuestRoot(R"(cd /etc/cordon; echo 'policy top { isolation microvm }' >top.cordon
                 echo '{"version": 1, "ceiling": "/etc/cordon/top.cordon"}' >host.json)");
  const ProcessResult strict = Doctor(site);
  INFO(strict.out);
  CHECK(strict.status == 0);
  CHECK(Checks(strict).at("level-namespace").at("status") == "untried");
  AsGuestRoot("rm -r /etc/cordon");
}

TEST_CASE("doctor finds the limits that systemd gives", "[.systemd]") {
  const Site site = Site::ForEachUser();
  if (!site.is_root()) AsGuestRoot("systemctl start user@" + std::to_string(site.user()));
  const ProcessResult result = Doctor(site);
  INFO(result.out);
  CHECK(result.status == 0);
  const json checks = Checks(result);
  const long abi = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, 1);
  CHECK(checks.at("landlock").at("detail") == "ABI " + std::to_string(abi));
  // Landlock confines signals from ABI 6.
  CHECK(checks.at("level-process").at("status") == (abi >= 6 ? "ok" : "partial"));
  if (abi < 6)
    CHECK_THAT(checks.at("level-process").at("fix").get<std::string>(), Has("pid-namespace"));
  CHECK(checks.at("overlay").at("status") == "ok");
  CHECK(checks.at("network").at("status") == "ok");
  CHECK(checks.at("memory-limit").at("detail") == "cgroup v2, through systemd");
  CHECK(checks.at("io-limit").at("status") == (site.is_root() ? "ok" : "missing"));
}

}  // namespace
}  // namespace cordon::testing
