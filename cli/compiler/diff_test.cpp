#include <algorithm>

#include <nlohmann/json.hpp>

#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using namespace testing;
using Lines = std::vector<std::string>;

std::string Agent(const std::string& body, const std::string& params = "") {
  return params + "\npolicy p extends std.base {\n" + body + "\n}\n";
}

// Each difference as "EFFECT EXAMPLE".
Lines Diff(const std::string& before, const std::string& after, const std::string& params = "") {
  const Scratch scratch;
  const ProcessResult result =
      RunCordon({"diff", "--format", "json", scratch.Write("old.cordon", Agent(before, params)),
                 scratch.Write("new.cordon", Agent(after, params))});
  REQUIRE(result.err.empty());
  const nlohmann::json json = nlohmann::json::parse(result.out);
  CHECK(result.status == (json["wider"] == true ? 1 : 0));
  Lines lines;
  for (const nlohmann::json& each : json["differences"]) {
    lines.push_back(each["effect"].get<std::string>() + (each["proved"] == true ? " " : "? ") +
                    each["example"].get<std::string>());
  }
  return lines;
}

TEST_CASE("each section's widening is found, and is a narrowing the other way") {
  const auto [before, after, example] = GENERATE(table<std::string, std::string, std::string>({
      {"", "isolation namespace", "isolation"},
      {"", "capabilities { allow CAP_NET_RAW }", "capability net_raw"},
      {"", "syscalls { allow socket if domain == AF_PACKET }", "syscall socket(17, 0, 0)"},
      {"syscalls { log uname }", "", "syscall uname(0)"},
      {R"(mounts { read "/d" })", R"(mounts { write "/d" })", R"(write "/d")"},
      {R"(mounts { read "/d" noexec })", R"(mounts { read "/d" })", R"(execute "/d")"},
      {R"(mounts { write "." at "/w"; hide "/w/**/id_*" })", R"(mounts { write "." at "/w" })",
       R"(write "./id_")"},
      {"", R"(mounts { socket "/run/a.sock" })", R"(socket "/run/a.sock")"},
      {R"(mounts { tmpfs "/s" size 1MB })", R"(mounts { tmpfs "/s" })", R"(the mount at "/s")"},
      {R"(mounts { read "/d" })", R"(mounts { overlay "/d" })", R"(the mount at "/d")"},
      {R"(network { allow "a.test:443" })", R"(network { allow "a.test" })",
       R"(connect "a.test:80")"},
      {R"(network { allow "a.test:443" { GET "/a/*" } })",
       R"(network { allow "a.test:443" { GET "/a/*"; POST "/a" } })",
       R"(http POST "https://a.test/a")"},
      {"", R"(network { secret T for "a.test:443" })", R"(secret T for "a.test:443")"},
      {R"(network { secret T for "a.test:443" })",
       R"(network { secret T for "a.test:443"; secret T for "a.test:443" query "key" })",
       R"(secret T for "a.test:443")"},
      {R"(network { allow "a.test:443" { GET "/x*" } })",
       R"(network { allow "a.test:443" { GET "/x*", "/@a%2fb" } })",
       R"(http GET "https://a.test/@a%2Fb")"},
      {R"(network { allow "a.test:443" { fetch "/a" } })",
       R"(network { allow "a.test:443" { fetch "/*" } })", R"(fetch "https://a.test/x")"},
      {R"(network { allow "a.test:443" { push "/a" to "refs/heads/x/**" } })",
       R"(network { allow "a.test:443" { push "/a" to "refs/heads/x/**", "refs/heads/main" } })",
       R"(push "https://a.test/a" to "refs/heads/main")"},
      {R"(network { allow "a.test:443" { push "/a" to "refs/x" } })",
       R"(network { allow "a.test:443" { push "/a" to "refs/x"; delete "refs/x" from "/a" } })",
       R"(delete "refs/x" from "https://a.test/a")"},
      {R"(network { allow "a.test:443" { ask tool "t" at "/mcp" } })",
       R"(network { allow "a.test:443" { tool "t" at "/mcp" } })",
       R"(tool "t" at "https://a.test/mcp")"},
      {R"(mcp { tool "a" })", R"(mcp { tool "a", "b" })", R"(tool "b")"},
      {"mcp {}", "", "any tool"},
      {R"(mounts { read "/d" } network { allow "a.test:443" until read "/d/**" })",
       R"(mounts { read "/d" } network { allow "a.test:443" until read "/d/a" })",
       R"(connect "a.test:443")"},
      {R"(network { allow "a.test:443" upload 1KB })", R"(network { allow "a.test:443" })",
       R"(connect "a.test:443" upload 1001B)"},
      {R"(network { allow "a.test:443" rate 1 per 1s })",
       R"(network { allow "a.test:443" rate 60 per 1m })", R"(connect "a.test:443" rate 2 per 1s)"},
      {"", "network { publish 80 }", "publish 80"},
      {"resources { memory 512MB }", "resources { memory 512MiB }", "memory"},
      {"resources { memory 1GB }", "resources { memory 1GB; swap 1GB }", "swap"},
      {"resources { time 1h }", "", "time"},
      {R"(env { set KEY = "" })", "env { pass KEY }", "variable KEY"},
      {"", "audit { files writes }", "auditing of files"},
      {"audit { alert a on file to ops }", "audit { alert a on file }", "alert a on file to ops"},
      {"audit { alert a on dns rate 2 per 1s }", "audit { alert a on dns rate 3 per 1s }",
       "alert a on dns"},
      {"audit { checkpoints to ops }", "", "checkpoints to ops"},
      {R"(network { deny "*" })", "", "attempts to use the network"},
      {R"(minimum qemu "7.10")", R"(minimum qemu "7.9")", "minimum qemu"},
      {R"(minimum kernel "6")", "", "minimum kernel"},
      {"vm { cpus 2 }", "vm { cpus 3 }", "the guest's cpus"},
      {"vm { memory 1GB }", "vm { memory 1GiB }", "the guest's memory"},
      {"vm { disk 1GB }", "vm { disk 2GB }", "the guest's disk"},
      {"vm { bandwidth 1MB }", "", "the guest's bandwidth"},
      {"python { allow import os.path }", "python { allow import os }", "import os"},
      {"python { allow import a; deny import a.b }", "python { allow import a }", "import a.b"},
      {"python { deny attribute format, a }", "python { deny attribute a }", "attribute format"},
      {"python { deny import a }", "python { allow builtin open }", "builtin open"},
      {"python { allow import json }", "", "the guard around Python"},
      {"python {}", "", "the guard around Python"},
  }));
  CAPTURE(before, after);
  CHECK(Diff(before, after) == Lines{"wider " + example});
  CHECK(Diff(after, before) == Lines{"narrower " + example});
}

TEST_CASE("a refactoring shows nothing") {
  const auto [before, after] = GENERATE(table<std::string, std::string>({
      {"syscalls { allow unshare if flags <= 2 }",
       "syscalls { allow unshare if arg0 in (0, 1); allow unshare if arg0 == 2; allow read }"},
      {R"(mounts { read "/d", "/d/e"; hide "/d/*.pem", "/d/a.pem" })",
       R"(mounts { read "/d/"; hide "/d/*.pem/**" })"},
      {R"(network { allow "A.test", "*.b.test:1-9", "c.b.test:5", "10.0.0.0/8" })",
       R"(network { allow "a.test:80", "a.test.:443", "*.b.test:1-4", "*.b.test:5-9",
                          "10.0.0.0/9", "10.128.0.0/9"; deny "unrelated.test" })"},
      {R"(network { allow "a.test" { GET "/a/**" } })",
       R"(network { allow "a.test" { GET "/a", "/a/*/**" } })"},
      {R"(minimum qemu "7"; minimum qemu "7.2"; vm { disk 1GiB })",
       R"(minimum qemu "7.2.0"; vm { disk 1024MiB })"},
      {R"(network { allow "a.test" { fetch "/a.git", "/b/**"; tool "x*", "xy" } })",
       R"(network { allow "a.test" { tool "x*" at "/**" }; allow "a.test" { fetch "/b/**", "/a" } })"},
      {R"(mounts { read "/d" } network { allow "a.test" until read "/d", "/d/a" upload 1KiB })",
       R"(mounts { read "/d" } network { allow "a.test" upload 1024B until read "/d/**" })"},
      {"python { allow import a, a.b; deny import c }", "python { allow import a }"},
      {R"(mounts { write "."; read "/d" at "/a"; hide "/a/k" })",
       R"(mounts { read "/d" at "/a"; hide "/a/[k]"; write "." })"},
      {"resources { memory 1GiB; time 90s }", "resources { time 1m30s; memory 1024MiB; swap 0 }"},
      {"audit { alert a on file, dns stop }",
       "audit { alert b on dns stop; alert c on file stop }"},
  }));
  CAPTURE(before, after);
  CHECK(Diff(before, after).empty());
}

TEST_CASE("a way round a git line, a tool line, an `until read` or a budget is wider") {
  const auto [before, after] = GENERATE(table<std::string, std::string>({
      {R"(network { allow "a.test" { POST "/**"; push "/a" to "refs/x" } })",
       R"(network { allow "a.test" { POST "/**" } })"},
      {R"(network { allow "a.test" { POST "/**"; tool "t" at "/mcp" } })",
       R"(network { allow "a.test" { POST "/**"; tool "t" at "/other" } })"},
      {R"(network { allow "a.test" { fetch "/*"; deny fetch "/secret" } })",
       R"(network { allow "a.test" { fetch "/S*" } })"},
      {R"(network { allow "a.test" { fetch "/*"; deny GET, POST "/secret.git/**" } })",
       R"(network { allow "a.test" { fetch "/*" } })"},
      {R"(mounts { read "/d" } network { allow "a.test" until read "/d/k" })",
       R"(mounts { read "/d" at "/e"; read "/usr" at "/d" } network { allow "a.test" until read "/d/k" })"},
      {R"(mounts { keep "/k" } network { allow "a.test" until read "/k/login" })",
       R"(mounts { keep "/k" } network { allow "a.test" })"},
      {R"(network { allow "*.test" upload 1MB })",
       R"(network { allow "a.test", "b.test" upload 1MB })"},
  }));
  CAPTURE(before, after);
  CHECK(std::ranges::any_of(Diff(before, after),
                            [](auto& line) { return line.starts_with("wider"); }));
}

TEST_CASE("what neither grants nor withdraws is a change") {
  CHECK(Diff("", "syscalls { deny reboot with EACCES }") ==
        Lines{"changed syscall reboot(0, 0, 0, 0)"});
  CHECK(Diff(R"(mounts { read "/d" at "/a" })", R"(mounts { read "/d" at "/b" })") ==
        Lines{R"(changed the mount at "/b")", R"(changed the mount at "/a")"});
  CHECK(Diff("", R"(waive ptrace "Soon.")") == Lines{"changed waive ptrace"});
}

TEST_CASE("what depends on the host or on a param counts as wider") {
  CHECK(Diff(R"(mounts { read "/home"; hide "/home/*/.ssh" })",
             R"(mounts { read "/home"; hide "/home/*/.ssh"; read "~" })")
            .front() == R"(wider read "~")");
  CHECK(Diff(R"(mounts { write "."; hide "/srv/app/.env" })", R"(mounts { write "." })") ==
        Lines{R"(wider? write "/srv/app/.env")"});
  CHECK(Diff(R"(mounts { read "/d" })", R"(mounts { read "/d", "/d/${x}" })", "param x") ==
        Lines{R"(wider read "/d/${x}")"});
  CHECK(Diff(R"(network { allow "${x}"; deny "a.test" })", R"(network { allow "${x}" })",
             "param x") == Lines{R"(wider? connect "a.test:443")"});
  CHECK(Diff(R"(network { allow "a.test:443" { GET "/*.txt"; deny GET "/key" } })",
             R"(network { allow "a.test:443" { GET "/*.txt" } })") ==
        Lines{R"(wider? http GET "https://a.test/key")"});
}

// What `check` says of the policy under the ceiling.
std::string Excess(const std::string& ceiling, const std::string& policy) {
  const Scratch scratch;
  const ProcessResult result = RunCordon({"check", scratch.Write("p.cordon", Agent(policy)),
                                          "--within", scratch.Write("c.cordon", Agent(ceiling))});
  return result.status == 0 ? "" : result.err;
}

TEST_CASE("another guest is wider, and so is a size that may be above the default") {
  const auto pinned = [](const std::string& what, const std::string& path, char digit) {
    return "vm { " + what + " \"" + path + "\" digest \"sha256:" + std::string(64, digit) + "\" }";
  };
  for (const std::string what : {"kernel", "initrd", "image"}) {
    const Lines wider = {"wider the guest's " + what};
    CHECK(Diff(pinned(what, "/a", '1'), pinned(what, "/a", '2')) == wider);
    CHECK(Diff(pinned(what, "/a", '1'), "") == wider);
    CHECK(Diff("", pinned(what, "/a", '1')) == wider);
    CHECK(Diff(pinned(what, "/a", '1'), pinned(what, "/b", '1')) ==
          Lines{"changed the guest's " + what});
    CHECK_THAT(Excess("", pinned(what, "/a", '1')), Has("the guest's " + what));
  }
  CHECK(Diff("", "vm { memory 64GiB }") == Lines{"wider? the guest's memory"});
  CHECK(Diff("vm { memory 1GiB }", "") == Lines{"wider the guest's memory"});
  CHECK(Diff("isolation language", "isolation language; python { allow import os }").back() ==
        "wider import os");
}

TEST_CASE("what is hidden of a guest's image is compared, and bounded by a ceiling") {
  const std::string image = R"(vm { image "/i" digest "sha256:)" + std::string(64, '1') + "\" }\n";
  const std::string hiding = image + R"(mounts { hide "/opt/key"; read "/d" })";
  const std::string showing = image + R"(mounts { read "/d" })";
  CHECK(Diff(hiding, showing) == Lines{R"x(wider read "/(image)/opt/key")x"});
  CHECK(Diff(showing, hiding) == Lines{R"x(narrower read "/(image)/opt/key")x"});
  CHECK_THAT(Excess(hiding, showing), Has("is allow here, and deny (hidden) there"));
  CHECK(Excess(hiding, image + R"(mounts { hide "/opt" })").empty());
  const Scratch scratch;
  CHECK(RunCordon({"check", "--strict", scratch.Write("p.cordon", Agent(hiding))}).status == 0);
}

TEST_CASE("at level language, losing the last syscall rule loses the filter") {
  const Scratch scratch;
  const auto file = [&](const std::string& name, const std::string& body) {
    return scratch.Write(name + ".cordon", "policy p { isolation language; " + body + " }");
  };
  const std::string none = file("none", "");
  for (const char* const body : {"syscalls { allow read }", "syscalls { default deny }"}) {
    const std::string some = file("some", body);
    const ProcessResult diff = RunCordon({"diff", some, none});
    CHECK(diff.status == 1);
    CHECK_THAT(diff.out, Has("+ the filter of syscalls"));
    CHECK_THAT(RunCordon({"diff", none, some}).out, Has("- the filter of syscalls"));
    CHECK_THAT(RunCordon({"check", none, "--within", some}).err,
               Has("error: 'p' is not within 'p': the filter of syscalls"));
  }
  CHECK(RunCordon({"diff", file("open", "syscalls { default allow }"), none}).status == 0);
}

TEST_CASE("a ceiling bounds the guest, the runtimes' versions and Python") {
  const auto [ceiling, policy, excess] = GENERATE(table<std::string, std::string, std::string>({
      {"", "vm { cpus 8 }; python { allow import os }", ""},
      {"vm { cpus 4 }", "vm { cpus 8 }", "cpus is 8 here, and 4 there"},
      {"vm { cpus 4 }", "", "cpus is not set here"},
      {R"(minimum runsc "2024")", R"(minimum runsc "2025")", ""},
      {R"(minimum runsc "2024")", "", "minimum runsc is none here"},
      {"python { allow import a }", "python { allow import a.b }", ""},
      {"python { allow import a.b }", "python { allow import a }", "import a is allow here"},
      {"python { allow import a }", "", "the guard around Python"},
  }));
  CAPTURE(ceiling, policy);
  const std::string said = Excess(ceiling, policy);
  CHECK(said.empty() == excess.empty());
  CHECK_THAT(said, Has(excess));
}

TEST_CASE("a cover that goes with its mount is wider if another mount may show its files") {
  const std::string app = R"(read "/srv/app" at "/a"; hide "/a/.env")";
  const auto lost = [](const std::string& gone, const std::string& kept) {
    Lines lines =
        Diff("mounts { " + gone + "; " + kept + " }", "mounts { " + kept + " }", "param p");
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("wider"); });
    return lines;
  };
  CHECK(lost(app, R"(write "." at "/w")") == Lines{R"(wider? write "/srv/app/.env")"});
  CHECK(lost(app, R"(read "${p}" at "/w")") == Lines{R"(wider? read "/srv/app/.env")"});
  CHECK(lost(app, R"(read "~/a" at "/w")") == Lines{R"(wider? read "/srv/app/.env")"});
  CHECK(lost(R"(read "." at "/w"; hide "/w/key")", R"(read "/srv")") ==
        Lines{R"(wider? read "./key")"});
  CHECK(lost(R"(protect "/d/x")", R"(read "/d"; write "." at "/w")") ==
        Lines{R"(wider? write "/d/x")"});
  CHECK(lost(R"(read "/d/e"; hide "/d")", R"(write ".")") == Lines{R"(wider? write "/d")"});
  CHECK(lost(app, R"(write "/other")").empty());
  CHECK(lost(R"(read "." at "/w"; hide "/w/key")", "").empty());
  CHECK(lost(R"(read "/d")", R"(write "." at "/w"; hide "**/.env")").empty());
}

TEST_CASE("what a ceiling protects cannot be made optional, or be lost in an overlay's copy") {
  const auto excess = [](const std::string& ceiling, const std::string& policy) {
    return Excess("mounts { " + ceiling + " }", "mounts { " + policy + " }");
  };
  for (const std::string most : {"write", "overlay", "read"}) {
    CAPTURE(most);
    const std::string ceiling = most + R"( "/d"; protect "/d/hooks")";
    const std::string copy = R"(overlay "/d" at "/w"; )";
    CHECK_THAT(excess(ceiling, copy), Has(R"(write "/d/hooks" (in an overlay's copy))"));
    CHECK_THAT(excess(ceiling, copy + R"(protect "/w/hooks" optional)"), Has(R"("/d/hooks")"));
    CHECK(excess(ceiling, copy + R"(protect "/w/hooks")").empty());
    CHECK(excess(most + R"( "/d")", copy).empty());
  }
  for (const std::string rule : {R"(protect "/w/hooks" optional)", R"(hide "/w/hooks")",
                                 R"(read "/d/hooks" at "/w/hooks" optional)"}) {
    CAPTURE(rule);
    const std::string policy = R"(write "/d" at "/w"; )" + rule;
    CHECK_THAT(excess(R"(write "/d"; protect "/d/hooks")", policy), Has("if it is absent"));
    CHECK_THAT(excess(R"(write "/d"; read "/d/hooks")", policy), Has("if it is absent"));
    CHECK(excess(R"(write "/d"; protect "/d/hooks" optional)", policy).empty());
  }
}

TEST_CASE("an optional mount is not trusted to hide what it lies over") {
  const std::string hidden = R"(mounts { write "/d"; hide "/d/key" })";
  const std::string over = R"(mounts { write "/d"; read "/d/none" at "/d/key" optional })";
  CHECK(Diff(hidden, over) == Lines{R"(wider write "/d/key")", R"(changed the mount at "/d/key")"});
  CHECK(Diff(R"(mounts { write "/d"; read "/d/none" at "/d/key" })", over).front() ==
        R"(wider write "/d/key")");
  const std::string shared = R"(write "/d"; read "/none" at "/d/key" optional)";
  CHECK(Diff("mounts { " + shared + R"(; protect "/d/key" optional })",
             "mounts { " + shared + " }") == Lines{R"(wider write "/d/key")"});
  CHECK(Diff(over, over).empty());

  const Scratch scratch;
  const ProcessResult result =
      RunCordon({"check", scratch.Write("p.cordon", Agent(over)), "--within",
                 scratch.Write("ceiling.cordon", Agent(hidden))});
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Has(R"(write "/d/key" (if the source of an optional mount)"));
}

TEST_CASE("a rule that becomes optional lets the workload create its path") {
  const std::string before = GENERATE(R"(protect "/d/hooks")", R"(read "/d/hooks")");
  const std::string after = GENERATE(R"(protect "/d/hooks")", R"(read "/d/hooks")");
  CAPTURE(before, after);
  const auto mounts = [](const std::string& rule) {
    return R"(mounts { write "/d"; )" + rule + "}";
  };
  CHECK(std::ranges::count(Diff(mounts(before), mounts(after + " optional")),
                           R"(wider write "/d/hooks")") == 1);
  CHECK(Diff(mounts(before + " optional"), mounts(before + " optional")).empty());
}

TEST_CASE("an overlay's copy that is no longer protected is wider") {
  const std::string open = R"(mounts { overlay "/d" })";
  const std::string covered = R"(mounts { overlay "/d"; protect "/d/Makefile" })";
  CHECK(Diff(covered, open) == Lines{R"(wider write "/d/Makefile")"});
  CHECK(Diff(open, covered) == Lines{R"(narrower write "/d/Makefile")"});
}

TEST_CASE("a param that --set can move further is wider") {
  const Scratch scratch;
  const auto diff = [&](const std::string& before, const std::string& after) {
    const auto policy = [](const std::string& bound) {
      return Agent(R"(mounts { write "${d}" at "/d" })", R"(param d = "/srv/t/a" )" + bound);
    };
    return RunCordon({"diff", scratch.Write("old.cordon", policy(before)),
                      scratch.Write("new.cordon", policy(after))});
  };
  CHECK_THAT(diff(R"(under "/srv/t")", "").out, Has("+ param d\n") && Has("now  any value"));
  CHECK(diff(R"(under "/srv/t")", R"(under "/srv")").status == 1);
  CHECK(diff(R"(under "/srv")", R"(under "/srv/t")").status == 0);
}

TEST_CASE("rules that are too complex to compare count as wider") {
  const Lines lines = Diff(R"(mounts { read "/d"; hide "/d/*a??????????????????????????" })",
                           R"(mounts { read "/d"; hide "/d/*[a]??????????????????????????" })");
  REQUIRE(lines.size() == 1);
  CHECK(lines.front() == R"(wider? paths beneath "/d")");
}

TEST_CASE("a side may be a revision with the files it uses, or a bundle") {
  if (!IsOnPath("git")) CORDON_SKIP("git is not installed");
  const Scratch scratch;
  const ProcessOptions here{.cwd = scratch.path()};
  scratch.Write("lib/net.cordon", R"(policy net { network { allow "a.test:443" } })");
  scratch.Write("ci/p.cordon", "use \"../lib/net.cordon\"\npolicy p extends net {}");
  REQUIRE(Run({"sh", "-c",
               "git init -q && git add . && git -c user.name=t -c user.email=t@example.com "
               "commit -qm one"},
              here)
              .status == 0);
  REQUIRE(RunCordon({"compile", "ci/p.cordon", "--target", "bpf", "-o", "out"}, here).status == 0);
  scratch.Write("lib/net.cordon", R"(policy net { network { allow "*.test:443" } })");

  const ProcessResult result = RunCordon({"diff", "HEAD:ci/p.cordon", "ci/p.cordon"}, here);
  CHECK(result.status == 1);
  CHECK(result.out ==
        "Grants more:\n+ connect \"x.test:443\"\n    was  deny  [default]\n"
        "    now  allow  [lib/net.cordon:1]\n");
  CHECK(RunCordon({"diff", "out", "ci/p.cordon"}, here).out == result.out);
  const ProcessResult same =
      RunCordon({"diff", "HEAD:./p.cordon", "../out"}, {.cwd = scratch / "ci"});
  CHECK((same.status == 0 && same.out.empty() && same.err.empty()));
  for (const char* const absent : {"HEAD:none.cordon", "nope:ci/p.cordon", "HEAD:ci", "none"}) {
    const ProcessResult failed = RunCordon({"diff", absent, "ci/p.cordon"}, here);
    CHECK(failed.status == 2);
    CHECK_THAT(failed.err, Has(absent));
  }

  // A workload can often write to a folder on PATH.
  REQUIRE(Run({"chmod", "+x", scratch.Write("bin/git", "#!/bin/sh\nexit 1\n")}).status == 0);
  const ProcessOptions planted{.cwd = scratch.path(), .env = {{"PATH", scratch / "bin:/usr/bin"}}};
  CHECK(RunCordon({"diff", "HEAD:ci/p.cordon", "ci/p.cordon"}, planted).out == result.out);

  // A change that adds a file with its base revision's name is not compared with that file.
  scratch.Write("HEAD:ci/p.cordon", R"(policy p { network { allow "*" } })");
  const ProcessResult ambiguous = RunCordon({"diff", "HEAD:ci/p.cordon", "ci/p.cordon"}, here);
  CHECK(ambiguous.status == 2);
  CHECK_THAT(ambiguous.err, Has("is both a path here and a file of a revision"));
  CHECK(RunCordon({"diff", "./HEAD:ci/p.cordon", "ci/p.cordon"}, here).status == 0);
}

TEST_CASE("a bundle shows what the standard library has changed since") {
  const Scratch scratch;
  const std::string policy = scratch.Write("p.cordon", Agent(""));
  REQUIRE(RunCordon({"compile", policy, "--target", "bpf", "-o", scratch / "out"}).status == 0);
  // As if an older library had lacked this rule.
  const char* const script =
      "old=$(sha256sum < policy.json | cut -c-64); sed -i 's/allow set_mempolicy//' policy.json; "
      "sed -i \"s/$old/$(sha256sum < policy.json | cut -c-64)/\" manifest.json";
  REQUIRE(Run({"sh", "-c", script}, {.cwd = scratch / "out"}).status == 0);
  const ProcessResult result = RunCordon({"diff", scratch / "out", policy});
  CHECK(result.status == 1);
  CHECK_THAT(result.out, Has("+ syscall set_mempolicy(") && Has("[std/base.cordon:"));
}

TEST_CASE("a policy's text stays text in Markdown") {
  const Scratch scratch;
  scratch.Write("old.cordon", Agent(""));
  scratch.Write("new.cordon", Agent(R"(mounts { read "/`` @all <b>\n# x" })"));
  const ProcessResult result =
      RunCordon({"diff", "old.cordon", "new.cordon", "--format", "markdown"}, {scratch.path()});
  CHECK(result.out ==
        "### `new.cordon` grants more\n\n**Grants more**\n\n"
        "- ``` read \"/`` @all <b>\\n# x\" ```: `deny (not mounted)` (`default`) is now `allow` "
        "(`new.cordon:3`)\n  - also `execute`\n");
}

TEST_CASE("files without a main policy are compared by name") {
  const Scratch scratch;
  scratch.Write("old.cordon", "policy a {}; policy b { network { publish 1 } }");
  scratch.Write("new.cordon",
                "policy c { network { publish 3 } }; policy a { network { publish 2 } }");
  const ProcessResult result = RunCordon({"diff", "old.cordon", "new.cordon"}, {scratch.path()});
  CHECK(result.status == 1);
  CHECK_THAT(result.out, Has("+ publish 2\n    in the policy a\n") &&
                             Has("+ publish 3\n    in the policy c\n") &&
                             Has("- publish 1\n    in the policy b\n"));
  CHECK(RunCordon({"diff", "old.cordon", "old.cordon"}, {scratch.path()}).status == 0);
}

TEST_CASE("the policies beside a main one are compared too") {
  const Scratch scratch;
  const auto diff = [&](const std::string& before, const std::string& after) {
    return RunCordon(
               {"diff", scratch.Write("old.cordon", before), scratch.Write("new.cordon", after)})
        .out;
  };
  const std::string port = " { network { publish 1 } }";
  CHECK_THAT(diff("main policy a {}; policy b {}", "main policy a {}; policy b" + port),
             Has("+ publish 1\n    in the policy b\n"));
  CHECK_THAT(diff("policy a {}", "main policy a {}; policy b" + port), Has("+ publish 1"));
  CHECK_THAT(
      diff("main policy a within b {}; policy b {}", "main policy a within b {}; policy b" + port),
      Has("+ publish 1"));
  CHECK(diff("policy a" + port, "main policy a extends b {}; policy b" + port).empty());
  CHECK_THAT(diff("policy a {}", "main policy a within b {}; policy b" + port),
             !Has("Grants more"));
}

TEST_CASE("a --set goes to whichever side has the param") {
  const Scratch scratch;
  const std::string before = scratch.Write("old.cordon", Agent(R"(mounts { read "/d" })"));
  const std::string after =
      scratch.Write("new.cordon", Agent(R"(mounts { read "${x}" })", "param x"));
  CHECK(RunCordon({"diff", before, after, "--set", "x=/d"}).status == 0);
  CHECK(RunCordon({"diff", before, after, "--set", "x=/"}).status == 1);
  CHECK(RunCordon({"diff", before, after, "--set", "y=/d"}).status == 2);
}

}  // namespace
}  // namespace cordon
