// `cordon test` and `cordon explain`, and whether the enforcer does what they say.
#include <sched.h>
#include <sys/ioctl.h>

#include <filesystem>
#include <set>

#include <nlohmann/json.hpp>

#include "compiler/policy/kernel_abi.h"
#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/network/world.h"

namespace cordon {
namespace {

using namespace testing;

std::string FirstWord(const std::string& text) { return text.substr(0, text.find(' ')); }

using Attempts = std::vector<std::pair<std::string, std::string>>;

// Returns what `explain` says about each attempt, after checking that a real run agrees.
std::string AgreedOnFiles(const Site& site, const Attempts& attempts) {
  std::string script = R"(read() { true <"$1"; }; write() { true >>"$1"; }
    execute() { chmod +x "$1"; case $1 in /*) "$1";; *) "./$1";; esac; }
  )";
  std::string said;
  for (const auto& [verb, path] : attempts) {
    const std::string attempt = verb + " " + path;
    script += "if " + attempt + "; then echo 'allow " + attempt + "'; else echo 'deny " + attempt +
              "'; fi\n";
    said += FirstWord(site.Cordon({"explain", "p.cordon", verb, path}).out) + " " + attempt + "\n";
  }
  const ProcessResult run = site.Shell(script);
  INFO(run.err);
  CHECK(run.out == said);
  return said;
}

TEST_CASE("the enforcer does to files what explain says") {
  Site site = Site::ForEachUser();
  site.options.env["HOME"] = site / "home";
  const Words files = {"app/a",        "app/.env",     "app/sub/k.pem", "app/sub/b",
                       "app/locked/c", "app/vendor/d", "data/e",        "copy/f",
                       "secret/g",     "home/.ssh/id", "home/notes/h",  "app/tmp/hid"};
  for (const std::string& file : files) site.Write(file, "#!/bin/sh\n");
  REQUIRE(site.Script("chmod -R 777 app data copy secret home").status == 0);
  site.Policy(R"(workdir "/w"
    mounts {
      write "app" at "/w"; read "app/vendor" at "/w/vendor"; write "app/sub" at "/again"
      tmpfs "/w/tmp" noexec; read "data" at "/opt/data" noexec; overlay "copy" at "/copy"
      read "home" at "/h"; write "p.cordon" at "/policy"; file "/etc/motd" = "hello"
      hide "/w/.env", "/w/**/*.pem", "~/.ssh"; protect "/w/locked"
      protect "/w/hooks" optional; write "none" at "/none" optional
      read "none" at "/w/under" optional
    })");
  const Words paths = {
      "/w/a",        "a",           "/w/.env",     "/w/sub/k.pem",   "/again/k.pem",
      "/again/b",    "/w/locked/c", "/w/vendor/d", "/w/sub/../.env", "/opt/data/e",
      "/copy/f",     "/h/.ssh/id",  "/h/notes/h",  "/usr/bin/true",  "/etc/motd",
      "/etc/shadow", "/dev/null",   "/dev/mem"};
  Attempts attempts = {
      {"write", "/w/new.pem"},      {"write", "/w/hooks"},       {"write", "/none/a"},
      {"write", "/w/under"},        {"write", "/policy"},        {"read", "/policy"},
      {"write", "/tmp/new"},        {"write", "~/new"},          {"write", "/new"},
      {"write", "/opt/new"},        {"write", "/w/tmp/x"},       {"execute", "/w/tmp/x"},
      {"read", "/proc/version"},    {"read", site / "secret/g"}, {"read", "~/notes/h"},
      {"read", "/proc/kallsyms"},   {"read", "/proc/cmdline"},   {"read", "/proc/keys"},
      {"read", "/proc/kpageflags"}, {"read", "/etc/resolv.conf"}};
  for (const std::string& path : paths) {
    for (const char* const verb : {"read", "write", "execute"}) attempts.emplace_back(verb, path);
  }
  CHECK_THAT(AgreedOnFiles(site, attempts), Has("allow write /w/a\n") &&
                                                Has("deny read /again/k.pem\n") &&
                                                Has("deny write /w/new.pem\n"));
}

TEST_CASE("the enforcer hides of /proc just what explain says") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  Attempts attempts;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    // The kernel refuses mtrr without a capability, whatever its mode.
    if (name.find_first_not_of("0123456789") != std::string::npos && name != "mtrr")
      attempts.emplace_back("read", entry.path());
  }
  CHECK_THAT(AgreedOnFiles(site, attempts),
             Has("deny read /proc/cmdline\n") && Has("allow read /proc/meminfo\n"));
}

TEST_CASE("the enforcer does at level process what explain says") {
  const Site site = Site::ForEachUser();
  for (const char* const file : {"app/a", "data/b", "secret/c"}) site.Write(file, "#!/bin/sh\n");
  REQUIRE(site.Script("chmod -R 777 app data secret").status == 0);
  site.Write("p.cordon", R"(policy p extends std.base {
    isolation process; mounts { write "app"; read "data" }; syscalls { allow shmget } })");
  if (const ProcessResult run = site.Run({"true"}); run.status != 0) {
    REQUIRE_THAT(run.err, Has("Landlock"));
    CORDON_SKIP("this kernel's Landlock is too old for level process");
  }
  Attempts attempts = {{"write", "/tmp/cordon-explain-new"},
                       {"write", "~/new"},
                       {"read", "/proc/version"},
                       {"read", "/proc/cpuinfo"},
                       {"write", "/dev/null"},
                       {"read", "/dev/ptmx"},
                       {"execute", "/usr/bin/true"},
                       {"read", "/"}};
  for (const char* const path : {"app/a", "data/b", "secret/c"}) {
    for (const char* const verb : {"read", "write", "execute"}) attempts.emplace_back(verb, path);
  }
  CHECK_THAT(AgreedOnFiles(site, attempts), Has("deny write /tmp/") && Has("allow write app/a"));
  const auto explain = [&](const std::string& call, const std::string& level) {
    return FirstWord(
        site.Cordon({"explain", "p.cordon", "syscall", call, "--isolation", level}).out);
  };
  for (const auto& [name, first] : {std::pair{"socket", 2U}, {"shmget", 0U}}) {
    const std::string call = name + ("(" + std::to_string(first) + ", 1)");
    CHECK(explain(call, "process") == "deny");
    const std::string script = "syscall(" + std::to_string(*SyscallNumber(kHostArch, name)) + ", " +
                               std::to_string(first) + ", 1, 0); print $! + 0";
    CHECK(site.Run({"perl", "-e", script}).out == std::to_string(EPERM));
    CHECK(explain(call, "namespace") == "allow");
  }
}

TEST_CASE("the enforcer does at level gvisor what explain says") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  for (const char* const file : {"app/a", "app/.env"}) site.Write(file, "#!/bin/sh\n");
  site.Write("p.cordon", R"(policy p extends std.base {
    isolation gvisor; mounts { write "app" at "/w"; hide "/w/.env" }
    syscalls { allow unshare }; resources { pids 64 } })");
  CHECK_THAT(AgreedOnFiles(site, {{"write", "/w/a"},
                                  {"read", "/w/.env"},
                                  {"read", "/proc/cmdline"},
                                  {"read", "/sys/devices"},
                                  {"write", "/sys/new"}}),
             Has("deny read /w/.env\nallow read /proc/cmdline\nallow read /sys/devices\n"));
  const auto explain = [&](const std::string& call) {
    return FirstWord(site.Cordon({"explain", "p.cordon", "syscall", call}).out);
  };
  CHECK(explain("unshare(CLONE_FS)") == "allow");
  CHECK(explain("unshare(CLONE_NEWUSER)") == "deny");
  const std::string script = "for (" + std::to_string(CLONE_FS) + ", " +
                             std::to_string(CLONE_NEWUSER) + ") { $! = 0; syscall(" +
                             std::to_string(*SyscallNumber(kHostArch, "unshare")) +
                             ", $_ + 0); print $! + 0 }";
  CHECK(site.Run({"perl", "-e", script}).out == "0" + std::to_string(EPERM));
}

TEST_CASE("explain answers for the level, and says where that decides") {
  const std::string image = R"(vm { image "i" digest "sha256:)" + std::string(64, '1') + "\" }";
  const std::string device = R"(mounts { device "/dev/fuse" })";
  const std::string ipv6 = R"(network { allow "[2001:db8::1]:443" })";
  const std::string python = "python { allow import json }";
  const std::string open = "syscalls { default allow }";
  struct Case {
    std::string level;
    std::string body;
    Words attempt;
    std::string verdict;
    std::string reason;
  };
  const std::vector<Case> cases = {
      {"language", "", {"syscall", "getpid"}, "allow", "is not filtered"},
      {"process", "", {"syscall", "getpid"}, "deny", "no rule matches"},
      {"language", open, {"syscall", "socket(AF_UNIX, 1)"}, "deny", "at level language"},
      {"language", ipv6, {"connect", "[2001:db8::1]:443"}, "deny", "has no network"},
      {"language", python + R"(; mounts { read "/d" })", {"read", "/d"}, "deny", "opens a file"},
      {"language", "python { allow builtin open }", {"write", "/d"}, "allow", "missing mounts"},
      {"namespace", python, {"import", "os"}, "deny", "no rule matches"},
      {"gvisor", python, {"import", "os"}, "allow", "--accept-missing python"},
      {"microvm", python, {"import", "os"}, "allow", "--accept-missing python"},
      {"namespace", device, {"read", "/dev/fuse"}, "allow", "the host's"},
      {"gvisor", device, {"read", "/dev/fuse"}, "deny", "--accept-missing devices"},
      {"microvm", device, {"read", "/dev/fuse"}, "deny", "--accept-missing devices"},
      {"gvisor", ipv6, {"connect", "[2001:db8::1]:443"}, "allow", "p.cordon:1"},
      {"microvm", ipv6, {"connect", "[2001:db8::1]:443"}, "deny", "only by name"},
      {"gvisor", open, {"syscall", "ptrace"}, "deny", "at level gvisor"},
      {"microvm", open, {"syscall", "ptrace"}, "allow", "no rule matches"},
      {"namespace", open, {"syscall", "clone(CLONE_UNTRACED)"}, "allow", "no rule matches"},
      {"namespace",
       "syscalls { allow clone }",
       {"syscall", "clone(CLONE_UNTRACED)"},
       "deny",
       "Cordon"},
      {"namespace", "", {"read", "/proc/kallsyms"}, "deny", "hides it"},
      {"microvm", "", {"read", "/proc/kallsyms"}, "allow", "the guest's own"},
      {"namespace", image, {"read", "/opt/a"}, "deny", "not mounted"},
      {"microvm", image, {"read", "/opt/a"}, "allow", "the image's '/opt/a'"},
      {"microvm", image + R"(; mounts { hide "/opt" })", {"read", "/opt/a"}, "deny", "hidden"}};
  const Scratch scratch;
  for (const auto& [level, body, attempt, verdict, reason] : cases) {
    const std::string text = "policy p { isolation language; " + body + " }";
    const ProcessResult result = RunCordon(
        {"explain", scratch.Write("p.cordon", text), attempt[0], attempt[1], "--isolation", level});
    INFO(level + ": " + text + ": " + attempt[1]);
    CHECK(FirstWord(result.out) == verdict);
    CHECK_THAT(result.out, Has(reason));
  }
}

TEST_CASE("an expectation that fails only for a path that this host lacks is skipped") {
  const Scratch scratch;
  scratch.Write("p.cordon", R"(policy p {
      mounts { overlay "." at "/w"; hide "/w/.env"; read "models" at "/m" optional } }
    test "a" { deny write "/w/.env" }
    test "b" { allow read "/m/a" })");
  const auto test = [&] { return RunCordon({"test", "p.cordon"}, {scratch.path()}).out; };
  CHECK_THAT(test(), Has("a run could create it") && Has("0 passed, 0 failed, 2 skipped"));
  scratch.Write(".env", "");
  scratch.Write("models/a", "");
  CHECK_THAT(test(), Has("2 passed, 0 failed\n"));
}

TEST_CASE("test and explain answer for git, tools, lapses and budgets") {
  const Scratch scratch;
  const std::string file = scratch.Write("p.cordon", R"(policy p { waive side-door "To test it."
    mounts { read "/srv/data" at "/data"; read "/srv/data/in" at "/again"; tmpfs "/data/tmp" }
    network {
      allow "git.test" {
        fetch "/acme/*"; deny fetch "/acme/pay"; POST "/**"
        push "/acme/app" to "refs/heads/agent/**"; ask push "/acme/app" to "refs/heads/main"
        delete "refs/heads/**" from "/acme/old"; deny push "/acme/old" to "refs/heads/main"
      }
      allow "tools.test" { tool "read_*" at "/mcp"; ask tool "create" at "/mcp"; POST "/token" }
      allow "*.packages.test" until read "/data/**"; allow "own.packages.test"
      allow "notes.test" { GET "/**" }
      allow "notes.test" until read "/data/in/*.csv" { POST "/a"; deny GET "/b" }
      allow "api.test" upload 1KiB rate 2 per 1s
    }
    mcp { tool "search"; deny tool "shell" quiet } }
    test "git" {
      allow fetch "https://git.test/acme/app", "https://git.test/acme/lib.git"
      deny fetch "https://git.test/acme/pay.git", "https://git.test/acme/Pay", "https://git.test/a"
      allow push "https://git.test/acme/app.git" to "refs/heads/agent/a/b"
      ask push "https://git.test/acme/app" to "refs/heads/main"
      deny push "https://git.test/acme/app" to "refs/tags/v1", "refs/heads/agent2"
      deny delete "refs/heads/agent/a" from "https://git.test/acme/app"
      allow delete "refs/heads/a" from "https://git.test/acme/old"
      deny delete "refs/heads/main" from "https://git.test/acme/old"
      deny http POST "https://git.test/acme/lib/git-receive-pack"
      deny http POST "https://git.test/acme/app/GIT-RECEIVE-PACK"
      deny http POST "https://git.test/acme/app%2fgit-receive-pack"
      allow http POST "https://git.test/api"
    }
    test "tools" {
      allow tool "read_a/b" at "https://tools.test/mcp"; ask tool "create" at "https://tools.test/mcp"
      deny tool "write" at "https://tools.test/mcp"; deny tool "read_a" at "https://tools.test/MCP/a"
      allow http POST "https://tools.test/token"
      allow tool "search"; deny tool "other"; deny tool "shell" quiet
    }
    test "lapses" {
      allow connect "a.packages.test" after read "/usr/a", "/data/tmp/a"
      deny connect "a.packages.test" after read "/data/a"
      deny connect "a.packages.test" after read "/again/a"
      allow connect "own.packages.test" after read "/data/a"
      allow http POST "https://notes.test/a" after read "/data/in/a.txt"
      deny http POST "https://notes.test/a" after read "/again/a.csv"
      allow http GET "https://notes.test/a" after read "/again/a.csv"
      deny http GET "https://notes.test/b" after read "/again/a.csv"
    }
    test "budgets" {
      allow connect "api.test" upload 1KiB rate 120 per 1m
      deny connect "api.test" upload 1025B; deny http GET "https://api.test/" rate 121 per 1m
    })");
  const ProcessResult tested = RunCordon({"test", file});
  INFO(tested.err);
  CHECK_THAT(tested.out, Has("4 passed, 0 failed"));

  const auto explain = [&](Words attempt) {
    attempt.insert(attempt.begin(), {"explain", file});
    const ProcessResult result = RunCordon(attempt);
    return result.out + result.err;
  };
  CHECK_THAT(explain({"push", "https://git.test/acme/app", "to", "refs/heads/main"}),
             Has("ask by ") && Has("p.cordon:6"));
  CHECK_THAT(explain({"fetch", "https://git.test/a"}), Has("no `fetch`, `push` or `delete` line"));
  CHECK_THAT(explain({"tool", "search"}), Has("allow by ") && Has("p.cordon:15"));
  CHECK_THAT(explain({"connect", "a.packages.test"}), Has("until '/data/**' is read"));
  CHECK_THAT(explain({"http", "post", "https://notes.test/a", "after", "read", "/again/a.csv"}),
             Has("deny by ") && Has("lapses once '/again/a.csv' is read"));
  CHECK_THAT(explain({"connect", "api.test"}), Has("only for HTTP and for 1024 bytes in all"));
  CHECK_THAT(explain({"push", "https://git.test/acme/app"}), Has("name the ref"));
  CHECK_THAT(explain({"tool", "a", "}", "b"}), Has("cannot explain '}'"));
}

TEST_CASE("test and explain answer for Python") {
  const Scratch scratch;
  const std::string file = scratch.Write("p.cordon", R"(
    main policy p { isolation language; python { allow import os; deny import os.path } }
    policy free {}
    test "a" { allow import os, os.x; deny import os.path.x, json; deny builtin eval, open }
    test "b" { allow attribute upper; deny attribute __class__ }
    test "c" for free { deny import os })");
  CHECK_THAT(RunCordon({"test", file}).out, Has("not guarded") && Has("2 passed, 1 failed"));
  CHECK_THAT(RunCordon({"explain", file, "import", "os.path"}).out, Has("deny by "));
  CHECK(RunCordon({"explain", file, "builtin", "a.b"}).status == 2);
}

TEST_CASE("the enforcer does to syscalls what explain says") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(syscalls {
    deny getpriority if arg1 > 5 with EACCES; log getpriority if arg1 == 0
    kill getsid if arg0 == 7; deny getsid if arg0 >= 7 with ESRCH quiet; allow ioctl })");
  const std::vector<std::pair<std::string, std::vector<uint64_t>>> calls = {
      {"getpriority", {0, 0}}, {"getpriority", {0, 6}}, {"getpriority", {0, 1ULL << 32}},
      {"getsid", {0}},         {"getsid", {7}},         {"getsid", {8}},
      {"socket", {17, 3, 0}},  {"socket", {1, 1, 0}},   {"clone3", {0, 0}},
      {"unshare", {0}},        {"ioctl", {99, TIOCSTI}}};
  std::set<std::string> outcomes;
  for (auto [name, numbers] : calls) {
    std::string call = name;
    for (const uint64_t number : numbers)
      call += (call == name ? "(" : ", ") + std::to_string(number);
    CAPTURE(call);
    const nlohmann::json answer = nlohmann::json::parse(
        site.Cordon({"explain", "p.cordon", "syscall", call + ")", "--format", "json"}).out);
    std::string expected = answer["verdict"] == "kill" ? "status 137" : "ok";
    if (answer["verdict"] == "deny") expected = *ErrnoName(answer["errno"]);
    numbers.insert(numbers.begin(), *SyscallNumber(kHostArch, name));
    CHECK(site.Probe("call", numbers) == expected);
    outcomes.insert(expected);
  }
  CHECK(outcomes ==
        std::set<std::string>{"EACCES", "ENOSYS", "EPERM", "ESRCH", "ok", "status 137"});
}

TEST_CASE("the enforcer does to connections and requests what explain says") {
  const World world;
  world.Network(R"(allow "*.example.com:80"; deny "a.cdn.example.com"
    allow "api.example.com:80" { GET "/public/**"; deny GET "/public/keys" })");
  std::string said;
  std::string program = R"(
def verdict(host, port, request):
    answer = outcome(ask, host, port, request.encode() + b" HTTP/1.0\r\nHost: %s\r\n\r\n" % host.encode())
    print("allow" if answer.split()[1:2] == ["200"] else "deny")
)";
  const auto add = [&](const std::string& host, const std::string& port, const std::string& request,
                       Words words) {
    program += "verdict('" + host + "', " + port + ", '" + request + "')\n";
    words.insert(words.begin(), {"explain", "p.cordon"});
    said += FirstWord(world.site.Cordon(words).out) + "\n";
  };
  for (const std::string host :
       {"other.example.com", "a.cdn.example.com", "unsigned.example.org"}) {
    for (const std::string port : {"80", "443"})
      add(host, port, "GET /", {"connect", host + ":" + port});
  }
  for (const std::string path : {"/public/a", "/public/keys", "/public/keys/", "/public/../b"}) {
    for (const std::string method : {"GET", "DELETE"}) {
      add("api.example.com", "80", method + " " + path,
          {"http", method, "http://api.example.com" + path});
    }
  }
  const ProcessResult run = world.Python(program);
  INFO(run.err);
  CHECK(run.out == said);
  CHECK_THAT(said, Has("allow\n") && Has("deny\n"));
}

constexpr const char* kTested = R"(policy p extends std.base {
  mounts { write "." at "/w"; hide "/w/.env" }
  network { allow "a.test:443" { GET "/a/**"; ask POST "/a" } }
}
test "holds" {
  deny read "/w/.env", ".env"
  allow connect "A.test"
  ask http POST "https://a.test/a?b"
  deny http GET "https://a.test/a/../b"
  deny syscall clone3 with ENOSYS quiet
}
test "<breaks> & \"fails\"" {
  deny write "/w/a"
  deny syscall reboot with EACCES
}
test "elsewhere" { deny syscall socketcall }
)";

TEST_CASE("test reports each expectation that fails, with the deciding rule") {
  const Scratch scratch;
  scratch.Write("p.cordon", kTested);
  const ProcessResult result =
      RunCordon({"test", "p.cordon", "--arch", "x86_64"}, {scratch.path()});
  CHECK(result.status == 1);
  CHECK_THAT(
      result.out,
      Has("passed: holds (p.cordon:5)\nfailed: <breaks> & \"fails\" (p.cordon:12)\n"
          "  p.cordon:13: write \"/w/a\": expected deny, but it is allow by p.cordon:2 "
          "(the host's '" +
          scratch /
              "a')\n"
              "  p.cordon:14: syscall reboot: expected deny with EACCES, but it is deny by std/") &&
          Has("x86_64 has no such call\n1 passed, 1 failed, 1 skipped\n"));

  scratch.Write("good.cordon",
                "param d; policy a {}; policy b extends std.base {}\n"
                "test \"t\" for b { allow read \"${d}\" }");
  const auto status = [&](const Words& arguments) {
    return RunCordon(arguments, {scratch.path()}).status;
  };
  CHECK(status({"test", "good.cordon", "--set", "d=/usr"}) == 0);
  CHECK(status({"test", "good.cordon", "--set", "d=/srv"}) == 1);
  CHECK(status({"test", "good.cordon"}) == 1);
  CHECK(status({"test", "absent.cordon"}) == 2);
}

TEST_CASE("test --format junit is XML that counts failures and errors") {
  if (!IsOnPath("python3")) CORDON_SKIP("python3 is not installed");
  const Scratch scratch;
  scratch.Write("p.cordon", kTested);
  scratch.Write("bad.cordon", "policy p { \x1b }");
  const ProcessResult result =
      RunCordon({"test", "p.cordon", "bad.cordon", "--format", "junit"}, {scratch.path()});
  CHECK(result.status == 1);
  const char* const reader =
      "import sys, xml.etree.ElementTree as T\nroot = T.parse(sys.stdin).getroot()\n"
      "print(*root.attrib.values())\n"
      "for case in root.iter('testcase'): print(case.get('name'), *[part.tag for part in case])";
  CHECK(Run({"python3", "-c", reader}, {.input = result.out}).out ==
        "4 1 1\nholds\n<breaks> & \"fails\" failure\nelsewhere skipped\nthe policy loads error\n");
}

TEST_CASE("explain starts with the verdict, and refuses what is no attempt") {
  const Scratch scratch;
  scratch.Write("p.cordon", kTested);
  const auto explain = [&](Words words) {
    words.insert(words.begin(), {"explain", "p.cordon"});
    return RunCordon(words, {scratch.path()});
  };
  CHECK(explain({"read", "/w/.env"}).out ==
        "deny by p.cordon:2 (hidden)\n  mounts { write \".\" at \"/w\"; hide \"/w/.env\" }\n");
  CHECK_THAT(explain({"write", "/w/.env"}).out, Has("deny by p.cordon:2 (hidden)\n"));
  CHECK(FirstWord(explain({"read", "/etc/resolv.conf"}).out) == "allow");
  CHECK(explain({"connect", "b.test:443"}).out == "deny by default (no rule grants it)\n");
  CHECK(FirstWord(explain({"http", "POST", "https://a.test/a"}).out) == "ask");
  CHECK(FirstWord(explain({"http", "https://a.test/a/b"}).out) == "allow");
  CHECK(FirstWord(explain({"syscall", "socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC)"}).out) ==
        "allow");
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"syscall", "opnat"}, "did you mean 'openat'"},
           {{"syscall", "read } policy x {"}, "is not a call"},
           {{"connect", "https://a.test"}, "without a scheme"},
           {{"http", "GET", "a.test/a"}, "expected a URL"},
           {{"open", "/a"}, "expected 'read'"}}) {
    const ProcessResult result = explain(words);
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has(cause));
  }
}

}  // namespace
}  // namespace cordon
