// What `cordon run` refuses, and the evidence that it leaves.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <ctime>
#include <filesystem>

#include "compiler/policy/kernel_abi.h"
#include "runtime-enforcer/testing/site.h"
#include "support/sha256.h"

namespace cordon::testing {
namespace {

void CheckRefused(const ProcessResult& run, const std::string& message) {
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has(message));
}

TEST_CASE("a mistyped path, section, key or flag runs nothing") {
  const Site site = Site::ForEachUser();
  const Words echo = {"echo", "ran"};
  CheckRefused(site.Run(echo), "'p.cordon': No such file");
  site.Policy("mount { tmpfs \"/t\" }");
  CheckRefused(site.Run(echo), "did you mean 'mounts'");
  site.Policy("resources { tiem 1s }");
  CheckRefused(site.Run(echo), "did you mean 'time'");
  site.Policy("");
  CheckRefused(site.Run(echo, {"--set", "absent=1"}), "absent");
  CheckRefused(site.Run(echo, {"--lable", "a=b"}), "--lable");
  CheckRefused(site.Run(echo, {"--label", "a"}), "KEY=VALUE");
  CheckRefused(site.Run(echo, {"--accept-missing", "memory"}), "memory-limit");
  CheckRefused(site.Run(echo, {"--name", ""}), "the value is empty");
  CheckRefused(site.Run({}), "expected a command");
}

TEST_CASE("a large command's digest is cached, unless the file has just changed") {
  const Site site = Site::ForThisUser();
  site.Policy(R"(mounts { read "." at "/w" })");
  const auto check = [&](const std::string& command, const std::string& content, bool cached) {
    REQUIRE(site.Run({command, "--version"}).status == 0);
    CHECK(site.Record("/executable/digest") == Sha256Hex(content));
    bool found = false;
    for (const auto& entry : std::filesystem::directory_iterator(site.Outside("store/cache")))
      found = found || entry.path().filename().string().starts_with("digest-");
    CHECK(found == cached);
  };
  for (const char filler : {'a', 'b'}) {
    const std::string script = "#!/bin/sh\nexit\n" + std::string(3 << 20, filler);
    site.Write("large", script);
    std::filesystem::permissions(site / "large", std::filesystem::perms::owner_all);
    check("/w/large", script, false);
  }
  struct stat git;
  if (::stat("/usr/bin/git", &git) != 0 || git.st_size < 2 << 20 ||
      git.st_ctime + 70 > std::time(nullptr)) {
    CORDON_SKIP("/usr/bin/git is absent, small or newly installed");
  }
  for (int run = 0; run < 2; ++run) check("/usr/bin/git", Read("/usr/bin/git"), true);
}

TEST_CASE("a rule that run cannot enforce is refused by name") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { trace getsid }");
  CheckRefused(site.Run({"echo", "ran"}), "p.cordon:2: `trace`");
}

TEST_CASE("only what was both accepted and missing lands in the record") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { allow ptrace }; audit { files all }");
  CHECK(site.Run({"true"}, {"--accept-missing", "ptrace,cpu-limit"}).status == 0);
  CHECK(site.Record("/accepted_missing") == R"(["ptrace"])");
}

TEST_CASE("the isolation level defaults to microvm and may only be raised") {
  Site site = Site::ForEachUser();
  site.options.env["CORDON_VMM"] = "qemu-tcg";
  site.Write("p.cordon", "policy p extends std.base { }");
  CheckRefused(site.Run({"echo", "ran"}),
               kHostArch == Arch::kX86_64
                   ? "level microvm, which is the default, needs KVM"
                   : "level microvm, which is the default: a microVM needs an x86-64");
  CheckRefused(site.Run({"echo", "ran"}, {"--isolation", "namespace"}), "may only be raised");
  site.Write("p.cordon", "policy p extends std.base { isolation language }");
  CheckRefused(site.Run({"echo", "ran"}), "level language holds only Python");
  CHECK(site.Run({"echo", "ran"}, {"--isolation", "namespace"}).out == "ran\n");
  CHECK(site.Record("/isolation") == "namespace");
}

TEST_CASE("where user namespaces are forbidden, nothing runs and the message says why") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  Words line = {"unshare", "--user", "--map-root-user",
                "sh",      "-ec",    "echo 0 > /proc/sys/user/max_user_namespaces; exec \"$@\"",
                "sh"};
  for (const std::string& word : site.RunLine({"echo", "ran"})) line.push_back(word);
  CheckRefused(Run(line, site.options), "user.max_user_namespaces");
}

TEST_CASE("a compiled bundle runs, and its record says what ran") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mounts { write "." at "/w" })");
  REQUIRE(site.Cordon({"compile", "p.cordon", "--target", "bpf", "-o", "out"}).status == 0);
  const ProcessResult run = site.Cordon({"run", "-p", "out", "--label", "job=7", "--", "/probe",
                                         "call", std::to_string(SYS_personality)});
  CHECK(run.out == "EPERM\n");
  CHECK_THAT(run.err, Has("personality from /probe: denied with EPERM by default") &&
                          Has("allow personality"));
  CHECK(site.Record("/policy/digest") == Sha256Hex(Read(site / "out/policy.json")));
  CHECK(site.Record("/executable/digest") == Sha256Hex(Read(site.Outside("probe"))));
  CHECK(site.Record("/command/0") == "/probe");
  CHECK(site.Record("/labels/job") == "7");
  CHECK_THAT(site.Record("/mounts"),
             Has(R"("source":")" + site.options.cwd + R"(","target":"/w")"));
  CHECK(std::stoll(site.Record("/resources/max_rss_bytes")) > 100000);

  CHECK(site.Cordon({"run", "-p", "out", "--", "rm", "/w/out/bpf/seccomp.bpf"}).status == 1);
  site.Write("out/bpf/seccomp.bpf", "junk");
  CheckRefused(site.Cordon({"run", "-p", "out", "--", "true"}), "seccomp.bpf': its digest");
}

TEST_CASE("changing one byte of a run's journal fails verification, which names the run") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  REQUIRE(site.Probe("call", {SYS_personality}) == "EPERM");
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
  const std::string id = site.Events({"run"}).at(0);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(site.Outside("store"))) {
    if (entry.path().filename() != "events.jsonl") continue;
    std::string journal = Read(entry.path());
    journal.at(journal.find("personality")) = 'q';
    site.Write("edited", journal);
    std::filesystem::rename(site / "edited", entry.path());
    break;
  }
  const ProcessResult verify = site.Cordon({"audit", "verify"});
  CHECK(verify.status == 1);
  CHECK_THAT(verify.out + verify.err, Has(id));
}

TEST_CASE("when the journal cannot be written, the run stops") {
  Site site = Site::ForEachUser();
  site.Policy("syscalls { deny getsid }");
  REQUIRE(site.Run({"true"}).status == 0);  // Stores the policy, which is larger than the limit.
  site.options.before_exec = [] {
    const rlimit small{8192, 8192};
    ::setrlimit(RLIMIT_FSIZE, &small);
  };
  const ProcessResult run =
      site.Shell("echo up; /probe repeat " + std::to_string(SYS_getsid) + "; echo after");
  CHECK(run.status == 125);
  CHECK(run.out == "up\n");
  CHECK_THAT(run.err, Has("events.jsonl"));
}

}  // namespace
}  // namespace cordon::testing
