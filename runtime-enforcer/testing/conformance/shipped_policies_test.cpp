// Each policy that Cordon ships or writes goes through each command, each target and each level.
#include <filesystem>
#include <regex>
#include <set>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/targets/emitters.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/prepared_guest.h"
#include "runtime-enforcer/testing/restricted_python.h"
#include "support/files.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

// The parts of the library that are for one tool each. They are tried together, as "tools".
Words ToolParts() {
  Words parts;
  for (const fs::directory_entry& file : fs::directory_iterator(SourcePath("policies/std/tools"))) {
    const std::string name = file.path().stem();
    if (fs::exists(SourcePath("policies/std/" + name + ".cordon"))) parts.push_back("std." + name);
  }
  return parts;
}

// "init", "tools", "std/NAME.cordon" and "examples/NAME.cordon".
Words ShippedPolicies() {
  Words names = {"init", "tools"};
  for (const char* const folder : {"std", "examples"}) {
    for (const fs::directory_entry& file :
         fs::directory_iterator(SourcePath("policies/") + folder)) {
      const std::string part = folder + ("." + file.path().stem().string());
      if (file.is_regular_file() && !llvm::is_contained(ToolParts(), part))
        names.push_back(folder / file.path().filename());
    }
  }
  std::ranges::sort(names);
  return names;
}

// Installs one of them as ../home/p.cordon, beside the project that will use it.
class Shipped {
 public:
  explicit Shipped(const std::string& name) {
    for (const char* const each : {".env", "main.py", "Makefile", "package.json", "param/keep"}) {
      site.Write(each, "");
    }
    REQUIRE(site.Script("git init -q").status == 0);
    if (name == "init") {
      text_ = site.Cordon({"init", "--no-registries", "-o", "-"}).out;
    } else if (name == "tools") {
      text_ = "policy p extends " + llvm::join(ToolParts(), ", ") +
              " {\n  isolation namespace\n  mounts { write \".\" }\n}\n";
    } else if (name.starts_with("std/")) {
      const std::string part = "std." + fs::path(name).stem().string();
      const bool grants_nothing =
          part == "std.autorun" || part == "std.ci" || part == "std.secrets";
      text_ = "policy p extends " + (grants_nothing ? "std.base, " + part : part) +
              " {\n  isolation namespace\n  mounts { write \".\" }\n}\n";
    } else {
      text_ = Read(SourcePath("policies/" + name));
    }
    site.Write("../home/p.cordon", text_);
    const std::regex required("\nparam ([a-z]+)(?=\n)");
    for (std::sregex_iterator param(text_.begin(), text_.end(), required), end; param != end;
         ++param) {
      params_.insert(params_.end(), {"--set", param->str(1) + "=" + site / "param"});
    }
  }

  bool RunsOnlyPython() const { return text_.find("std.restricted-python") != std::string::npos; }

  void SetLevel(const std::string& level) const {
    site.Write("../home/p.cordon",
               std::regex_replace(text_, std::regex("  isolation [a-z]+"), "  isolation " + level));
  }

  // Adds a network rule for `target` on a line of its own, and returns that rule's position.
  std::string SetHostRule(const std::string& action, const std::string& target) const {
    const size_t at = text_.find("\n  isolation ") + 1;
    site.Write("../home/p.cordon",
               std::string(text_).insert(
                   at, "  network { " + action + " \"" + target + "\"; allow \"a.test:1\" }\n"));
    return "p.cordon:" + std::to_string(1 + llvm::StringRef(text_).take_front(at).count('\n'));
  }

  // Each command that Cordon was called with, alone and with the word after it.
  const std::set<std::string>& commands() const { return commands_; }

  // Runs `line` with the params after its first word, and kills it if it does not return.
  ProcessResult Cordon(Words line, bool takes_params = true) const {
    commands_.insert({line[0], line[0] + " " + (line.size() > 1 ? line[1] : "")});
    if (takes_params) line.insert(line.begin() + 1, params_.begin(), params_.end());
    line.insert(line.begin(), {"timeout", "--signal=KILL", "200", site.Outside("cordon")});
    ProcessResult result = Run(line, site.options);
    UNSCOPED_INFO(line.at(4) << ", status " << result.status << ": " << result.out << result.err);
    return result;
  }

  Site site = Site::ForThisUser();
  const std::string file = site.Outside("home/p.cordon");
  const std::string bundle = site.Outside("home/bundle");

 private:
  std::string text_;
  Words params_;
  mutable std::set<std::string> commands_;
};

// The features that a refusal advises to accept as missing.
std::string Advised(const std::string& refusal) {
  std::smatch match;
  return std::regex_search(refusal, match, std::regex("--accept-missing ([a-z,-]+)\n$"))
             ? match.str(1)
             : "";
}

// The commands beneath `parent`, such as "audit replay", whose help has a policy or a bundle as an
// argument.
Words CommandsThatTakeAPolicy(const Words& parent = {}) {
  Words line = parent;
  line.emplace_back("--help");
  const std::string help = RunCordon(line).out;
  if (help.find("] COMMAND ...") == std::string::npos) {
    const std::regex argument("--policy FILE|\n  [A-Z.]+ .*([Pp]olicy file|bundle)");
    return std::regex_search(help, argument) ? Words{llvm::join(parent, " ")} : Words{};
  }
  Words found;
  const std::regex listed("\n  ([a-z][a-z-]*)  +[A-Z]");
  for (std::sregex_iterator each(help.begin(), help.end(), listed), end; each != end; ++each) {
    line.back() = each->str(1);
    llvm::append_range(found, CommandsThatTakeAPolicy(line));
  }
  return found;
}

// An editor opens the file, and is told of no problem and no change of layout.
void CheckInEditor(Shipped& policy) {
  const nlohmann::json document = {{"uri", "file://" + policy.file}, {"text", Read(policy.file)}};
  std::string& input = policy.site.options.input;
  for (const nlohmann::json& message : std::vector<nlohmann::json>{
           {{"id", 1}, {"method", "initialize"}, {"params", nlohmann::json::object()}},
           {{"method", "textDocument/didOpen"}, {"params", {{"textDocument", document}}}},
           {{"id", 2},
            {"method", "textDocument/formatting"},
            {"params", {{"textDocument", document}}}},
           {{"id", 3}, {"method", "shutdown"}},
           {{"method", "exit"}}}) {
    input +=
        "Content-Length: " + std::to_string(message.dump().size()) + "\r\n\r\n" + message.dump();
  }
  const ProcessResult served = policy.Cordon({"lsp"}, false);
  input.clear();
  CHECK(served.status == 0);
  CHECK_THAT(served.out,
             Has(R"("diagnostics":[])") && Has(R"("id":2,"jsonrpc":"2.0","result":[])"));
}

// A live run reaches a port on loopback, and no longer does once a rule that denies it is loaded.
void CheckReload(const Shipped& policy) {
  const UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  enforcer::SocketAddress address(IpAddress{false, {127, 0, 0, 1}}, 0);
  REQUIRE((::bind(listener.get(), address.get(), address.size) == 0 &&
           ::listen(listener.get(), 2) == 0 &&
           ::getsockname(listener.get(), address.get(), &address.size) == 0));
  const std::string port = std::to_string(address.port());
  const Words connect = {"exec", "last",
                         "--",   "bash",
                         "-c",   "exec 3<>/dev/tcp/127.0.0.1/" + port + "; echo >&3; read -u 3"};

  const std::string rule = policy.SetHostRule("allow", "localhost:" + port);
  REQUIRE(policy.Cordon({"run", "-p", policy.file, "--detach"}).status == 0);
  const ChildProcess server = Must(ChildProcess::Fork([&]() -> int {
    while (true)
      llvm::consumeError(WriteAll(::accept(listener.get(), nullptr, nullptr), "\n", "a client"));
  }));
  CHECK(policy.Cordon(connect, false).status == 0);
  policy.SetHostRule("deny", "localhost:" + port);
  CHECK(policy.Cordon({"reload", "last"}).status == 0);
  CHECK(policy.Cordon(connect, false).status != 0);
  CHECK(policy.Cordon({"stop", "last"}, false).status == 0);
  CHECK_THAT(policy.site.Events({"verdict", "rule"}, "connect"),
             Catch::Matchers::VectorContains("deny " + rule));
}

TEST_CASE("each shipped policy goes through each command that reads one") {
  const std::string name = GENERATE(from_range(ShippedPolicies()));
  CAPTURE(name);
  Shipped policy(name);
  const std::string& file = policy.file;
  const ProcessResult checked = policy.Cordon({"check", file});
  CHECK(checked.status == 0);
  CHECK(checked.err.empty());
  CHECK(policy.Cordon({"fmt", "--check", file}, false).status == 0);
  CHECK(policy.Cordon({"test", file}).status == 0);
  CHECK_THAT(policy.Cordon({"explain", file, "syscall", "mount"}).out,
             Has("deny by std/base.cordon"));
  CHECK(policy.Cordon({"compile", file, "--target", "bpf,cgroup", "-o", policy.bundle}).status ==
        0);
  CHECK(policy.Cordon({"diff", file, file}).status == 0);
  CHECK(policy.Cordon({"check", file, "--within", policy.bundle}).status == 0);
  CHECK(policy.Cordon({"sign", policy.bundle}, false).status == 0);
  CHECK(policy.Cordon({"verify", policy.bundle}, false).status == 0);
  CheckInEditor(policy);
  if (policy.RunsOnlyPython()) return;

  CHECK(policy.Cordon({"run", "-p", policy.bundle, "--", "echo", "ran"}, false).out == "ran\n");
  CHECK(policy.Cordon({"audit", "verify", "last"}, false).status == 0);
  CHECK(policy.Cordon({"fix", "last", "-p", file}, false).status == 0);
  CHECK(policy.Cordon({"audit", "replay", "--policy", policy.bundle}, false).status == 0);

  REQUIRE(policy.Cordon({"run", "-p", file, "--detach"}).status == 0);
  CHECK(policy.Cordon({"exec", "last", "--", "echo", "ran"}, false).out == "ran\n");
  CHECK_THAT(policy.Cordon({"reload", "last", "-p", file}).err, Has("has no gateway"));
  CHECK(policy.Cordon({"stop", "last"}, false).status == 0);

  policy.site.options.input =
      R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":{"command":"echo r''an"}}})"
      "\n";
  CHECK_THAT(policy.Cordon({"mcp", "-p", file}).out, Has("ran\\n"));
  policy.site.options.input = R"({"id":1,"op":"hello","version":1})"
                              "\n";
  CHECK_THAT(policy.Cordon({"serve", "-p", file}).out, Has(R"("result":{"version":1)"));
  CheckReload(policy);

  if (name != "init") return;
  const Words commands = CommandsThatTakeAPolicy();
  for (const std::string known : {"check", "audit replay"})
    CHECK_THAT(commands, Catch::Matchers::VectorContains(known));
  for (const std::string& command : commands) {
    CAPTURE(command);
    // `vm boot` needs a guest, and commands/vm_boot/boot_test.cpp has its tests.
    CHECK((policy.commands().contains(command) || command == "vm boot"));
  }
}

TEST_CASE("each shipped policy compiles for each target") {
  const std::string name = GENERATE(from_range(ShippedPolicies()));
  const Shipped policy(name);
  for (const Emitter& emitter : Emitters()) {
    const std::string target(emitter.name);
    CAPTURE(name, target);
    Words line = {"compile",     policy.file,
                  "--target",    target,
                  "-o",          policy.bundle,
                  "--host-cwd",  policy.site.options.cwd,
                  "--host-home", policy.site.Outside("home")};
    const ProcessResult first = policy.Cordon(line);
    if (first.status == 0) continue;
    CHECK(first.status == 1);
    const std::string missing = Advised(first.err);
    if (target != "kubernetes" && target != "restricted-python") {
      CHECK_THAT(missing, !Has("hide") && !Has("protect"));
    }
    line.insert(line.end(), {"--accept-missing", missing});
    CHECK(policy.Cordon(line).status == 0);
  }
}

// Below level namespace, a policy may need what the level lacks. The refusal then names a rule.
void CheckLevel(const Shipped& policy, const std::string& level, const std::string& python,
                const std::string& accepted) {
  policy.SetLevel(level);
  const ProcessResult run = policy.Cordon({"run", "-p", policy.file, "--accept-missing", accepted,
                                           "--", python, "-c", "raise SystemExit(7)"});
  CAPTURE(level, run.err);
  if (run.status == 125 && (level == "language" || level == "process")) {
    CHECK(std::regex_search(run.err, std::regex(R"(\.cordon:[0-9]+: level )" + level)));
  } else {
    CHECK(run.status == 7);
  }
}

TEST_CASE("each shipped policy goes through level language, and Python's through the next two") {
  const std::string name = GENERATE(from_range(ShippedPolicies()));
  CAPTURE(name);
  const Shipped policy(name);
  CORDON_INSTALL(policy.site);
  CheckLevel(policy, "language", policy.site / kPython, "pid-namespace");
  if (!policy.RunsOnlyPython()) return;
  for (const char* const level : {"process", "namespace"}) {
    CheckLevel(policy, level, kPython, "pid-namespace");
  }
}

TEST_CASE("each other shipped policy goes through levels process and namespace") {
  const std::string name = GENERATE(from_range(ShippedPolicies()));
  CAPTURE(name);
  const Shipped policy(name);
  if (policy.RunsOnlyPython()) return;
  for (const char* const level : {"process", "namespace"}) {
    CheckLevel(policy, level, "python3", "pid-namespace");  // Only below Landlock ABI 6.
  }
}

TEST_CASE("each shipped policy runs at level gvisor") {
  CORDON_NEEDS_RUNSC;
  const std::string name = GENERATE(from_range(ShippedPolicies()));
  CAPTURE(name);
  CheckLevel(Shipped(name), "gvisor", "python3", "python");
}

TEST_CASE("each shipped policy runs at level microvm", "[.slow]") {
  if (!IsOnPath("qemu-system-x86_64") || PreparedGuest().empty())
    CORDON_SKIP("it needs qemu-system-x86_64, and apt to prepare a guest");
  const std::string name = GENERATE(from_range(ShippedPolicies()));
  CAPTURE(name);
  Shipped policy(name);
  policy.site.options.env.insert({{"CORDON_VM_DIR", PreparedGuest()}, {"CORDON_VMM", "qemu-tcg"}});
  policy.SetLevel("microvm");
  CHECK(
      policy
          .Cordon({"run", "-p", policy.file, "--accept-missing", "kvm,python", "--", "echo", "ran"})
          .out == "ran\n");
}

}  // namespace
}  // namespace cordon::testing
