// Seeded policies with every kind of statement go through every target. Their few names make the
// mounts, covers and folders nest and collide.
#include <sys/time.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <random>

#include "compiler/check/load.h"
#include "compiler/targets/emitters.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"
#include "tools/fuzzers/emit.h"

namespace cordon::fuzz {
namespace {

// Aborts once the process has used that much more processor time. Catch then prints the policy.
class ProcessorLimit {
 public:
  explicit ProcessorLimit(time_t seconds) {
    std::signal(SIGPROF, [](int) { std::abort(); });
    Set(seconds);
  }
  ProcessorLimit(const ProcessorLimit&) = delete;
  ProcessorLimit& operator=(const ProcessorLimit&) = delete;
  ~ProcessorLimit() { Set(0); }

 private:
  static void Set(time_t seconds) {
    const itimerval timer{.it_value = {.tv_sec = seconds}};
    ::setitimer(ITIMER_PROF, &timer, nullptr);
  }
};

class PolicyGenerator {
 public:
  explicit PolicyGenerator(unsigned seed) : random_(seed) {}

  std::string Text() {
    std::string text = "policy p ";
    text += OneOf({"", "", "", "extends std.secrets ", "extends std.base ", "extends std.git "});
    text += "{\nsyscalls { allow execve }\nmounts {\n";
    for (auto left = random_() % 5; left > 0; --left) text += Mount() + "\n";
    for (auto left = random_() % 4; left > 0; --left) {
      text += OneOf({"hide ", "protect "});
      text += Path({"a", "b", "c d", "dev", "**", "**", "*", "?.pem", "[!a-c]*"});
      text += OneOf({"\n", " optional\n"});
    }
    text += "}\n";
    for (auto left = random_() % 4; left > 0; --left) text += Setting() + "\n";
    return text + "}\n";
  }

 private:
  std::string OneOf(const std::vector<std::string>& texts) {
    return texts[random_() % texts.size()];
  }

  std::string Path(const std::vector<std::string>& names = {"a", "a", "b", "b", "c d", "usr", "dev",
                                                            "é'%", "x\\ny"}) {
    std::string path = OneOf({"", "", "", "", "~", "."});
    for (auto left = random_() % 16 == 0 ? 0 : 1 + random_() % 3; left > 0; --left) {
      path += "/" + OneOf(names);
    }
    return "\"" + (path.empty() ? "/" : path) + "\"";
  }

  std::string Mount() {
    const std::string kind = OneOf(
        {"read", "read", "write", "write", "overlay", "tmpfs", "keep", "file", "device", "socket"});
    std::string text = kind + " " + Path();
    if (kind == "file") return text + " = " + OneOf({"\"\"", R"("a\n'b")"});
    if (kind == "keep") return text + OneOf({"", " noexec"});
    if (kind == "tmpfs") return text + OneOf({"", " size 1MiB", " noexec"});
    if (random_() % 2 == 0) text += " at " + Path();
    return text + OneOf({"", " optional", kind == "device" || kind == "socket" ? "" : " noexec"});
  }

  std::string Setting() {
    if (random_() % 4 == 0) {
      const std::string statement = OneOf({"workdir ", "workdir ", "root "});
      return statement + Path();
    }
    return OneOf(
        {"isolation namespace", "isolation gvisor", R"(user "agent")", R"(user "root")",
         R"(hostname "a.b")", R"(minimum runsc "20240729")",
         "capabilities { allow net_bind_service, sys_admin; deny kill }",
         R"(env { pass PATH, covers; set A = "'\n$b" })",
         "resources { memory 64MiB; swap 0; cpu 0.01; pids 1 }",
         "resources { files 9; file-size 1kB; io 1MiB; output 1MiB; time 1ms }",
         "syscalls { default allow; kill ptrace; deny mseal with EIO }",
         "syscalls { allow socket if domain in (1, 2) and not type & 3 == 3; ask dup }",
         R"(network { allow "192.0.2.0/24:80-90"; deny "192.0.2.1"; publish 80 })",
         R"(network { allow "*.example.com" { GET "/**" }; secret K for "a.example.com" })",
         "audit { files all; alert a on any stop }", "vm { cpus 2; memory 1GiB; disk 1GiB }",
         "python { allow import json }"});
  }

  std::mt19937 random_;
};

TEST_CASE("generated policies go through every target within a time limit") {
#ifdef __SANITIZE_ADDRESS__
  constexpr unsigned kSeeds = 100;  // Each takes some fifteen times as long.
#else
  constexpr unsigned kSeeds = 300;
#endif
  const testing::Scratch scratch;
  scratch.Write("stop.awk", "BEGIN { exit }\n");
  std::map<std::string, unsigned> bundles;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const std::string text = PolicyGenerator(seed).Text();
    INFO("seed " << seed << "\n" << text);
    const ProcessorLimit limit(20);
    const LoadedPolicy loaded = LoadPolicyText("p.cordon", text);
    if (!loaded.policy) continue;
    const BundleFiles files = EmitEverywhere(*loaded.policy, seed);
    for (const Emitter& emitter : Emitters()) {
      const std::string folder = std::string(emitter.name) + "/";
      const auto first = files.lower_bound(folder);
      bundles[folder] += first != files.end() && first->first.starts_with(folder) ? 1 : 0;
    }
    // Odd names must not break the syntax of what the host will run.
    for (const auto& [name, content] : files) {
      const bool is_awk = name.ends_with(".awk");
      if (!is_awk && !content.starts_with("#!/bin/sh")) continue;
      const std::string path = scratch.Write("program", content);
      const testing::ProcessResult parsed =
          is_awk ? testing::Run({"awk", "-f", scratch / "stop.awk", "-f", path})
                 : testing::Run({"sh", "-n", path});
      INFO(name << ": " << parsed.err);
      CHECK(parsed.status == 0);
    }
  }
  for (const auto& [folder, count] : bundles) {
    CAPTURE(folder);
    CHECK(count > kSeeds / 10);
  }
}

}  // namespace
}  // namespace cordon::fuzz
