// Real agents and toolchains, each under the policy that `cordon init` writes for it. The tasks are
// the scripts in tasks/, and their results are the table in docs/guides/first-run.md.
#include <sys/mount.h>

#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/testing/conformance/table.h"
#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/network/private_network.h"
#include "runtime-enforcer/testing/prepared_guest.h"
#include "support/accounts.h"
#include "support/files.h"
#include "support/scope_exit.h"

namespace cordon::testing {
namespace {

constexpr const char* kKey = "made-up-key-0123456789";
constexpr int kSkipped = 77;
constexpr std::array<std::string_view, 7> kServed = {
    "api.anthropic.com",  "api.openai.com",
    "models.opencode.ai", "generativelanguage.googleapis.com",
    "mirror.example.com", "git.example.com",
    "platform.claude.com"};

constexpr const char* kCertificates = R"(
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=tests -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
$new -subj /CN=server -keyout server.pem -out leaf.pem -CA ca.pem -CAkey ca.key \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:$0"
cat leaf.pem >> server.pem
mkdir -m 777 mirror)";

std::string Here(const std::string& name) {
  return SourcePath("runtime-enforcer/testing/first_run/" + name);
}

// Of the tests' own variables, the task gets only those that find the installed toolchains.
Words TaskLine(const Site& site, const std::string& task, const std::string& level) {
  const Variables own = OwnVariables();
  Variables variables = site.options.env;
  variables["PATH"] = own.at("PATH");
  variables.insert({{"CORDON", site.Outside("cordon")},
                    {"LEVEL", level},
                    {"PEERS", std::filesystem::weakly_canonical(BuiltPath("peers/agents"))},
                    {"HERE", Here("")},
                    {"MIRROR", site.Outside("mirror")},
                    {"KEY", kKey},
                    {"SSL_CERT_FILE", site.Outside("ca.pem")}});
  for (const auto& [name, usual] :
       {std::pair{"RUSTUP_HOME", "/.rustup"}, {"PYENV_ROOT", "/.pyenv"}})
    variables[name] = own.contains(name) ? own.at(name) : HomeFolder() + usual;
  if (own.contains("CORDON_FOLLOW_ADVICE")) variables["FOLLOW_ADVICE"] = "1";
  Words line = {"env", "-i"};
  for (const auto& [name, value] : variables) line.push_back(name + "=" + value);
  line.insert(line.end(), {"bash", "-c", R"(source "$HERE/lib.sh"; source "$0")", task});
  return line;
}

void Try(const std::string& name, const std::string& level = "namespace",
         Site site = Site::ForThisUser()) {
  if (level == "microvm") {
    site.options.env.insert({{"CORDON_VM_DIR", PreparedGuest()}, {"CORDON_VMM", "qemu-tcg"}});
    if (site.options.env["CORDON_VM_DIR"].empty()) CORDON_SKIP("no guest can be prepared here");
  }
  Must(EnterPrivateNetwork("11.0.0.1 " + llvm::join(kServed, " ") + "\n"));
  REQUIRE(Run({"sh", "-ec", kCertificates, llvm::join(kServed, ",DNS:")}, {.cwd = site.Outside("")})
              .status == 0);
  const Process server({"/usr/bin/python3", "-I", Here("server.py"), site.Outside(""), kKey});
  REQUIRE(Eventually([&] { return server.OutputSoFar() == "ready\n"; }));

  // ssh and Java take the home from this file, and not from HOME.
  const std::string passwd = site.Outside("passwd");
  Must(ReplaceFile(passwd,
                   "user:x:" + std::to_string(::geteuid()) + ":" + std::to_string(::getegid()) +
                       "::" + site.Outside("home") + ":/bin/sh\n",
                   0644));
  REQUIRE(::mount(passwd.c_str(), "/etc/passwd", nullptr, MS_BIND, nullptr) == 0);
  const ScopeExit uncover([] { ::umount("/etc/passwd"); });

  const std::string task = Here("tasks/" + name + ".sh");
  const ProcessResult result = Run(TaskLine(site, task, level), site.options);
  if (result.status == kSkipped) CORDON_SKIP(result.out);
  INFO(result.out << result.err);
  const std::string policy = Read(site.Outside("written.cordon"));
  INFO(policy);
  REQUIRE(result.status == 0);
  REQUIRE(Read(site / "agent.cordon") == policy);
  REQUIRE_THAT("\n" + result.err, !Has("\ncordon:"));
  REQUIRE(
      site.Cordon({"audit", "query", "--verdict", "deny,kill", "--format", "json"}).out.empty());
  for (const Words& command :
       {Words{"check", "--strict", "agent.cordon"}, {"test", "agent.cordon"}})
    REQUIRE(site.Cordon(command).status == 0);

  const std::string script = Read(task);
  const auto [title, rest] = llvm::StringRef(script).split('\n');
  std::vector<std::optional<std::string>> cells = {rest.split('\n').first.drop_front(2).str()};
  for (const char* const column : {"namespace", "gvisor", "microvm"})
    cells.push_back(column == level ? std::optional<std::string>("passes") : std::nullopt);
  conformance::CheckRow(title.drop_front(2).str(), cells,
                        {"docs/guides/first-run.md", "| agent or toolchain |"});
}

TEST_CASE("Claude Code") { Try("claude", "namespace", Site::ForEachUser()); }
TEST_CASE("Codex") { Try("codex", "namespace", Site::ForEachUser()); }
TEST_CASE("Gemini CLI") { Try("gemini", "namespace", Site::ForEachUser()); }
TEST_CASE("opencode") { Try("opencode", "namespace", Site::ForEachUser()); }
TEST_CASE("npm") { Try("npm"); }
TEST_CASE("pip") { Try("pip"); }
TEST_CASE("uv") { Try("uv"); }
TEST_CASE("Rust") { Try("rust"); }
TEST_CASE("Chromium") { Try("browser"); }
TEST_CASE("PostgreSQL") { Try("postgresql"); }
TEST_CASE("ssh") { Try("ssh"); }
TEST_CASE("Aider", "[.slow]") { Try("aider"); }
TEST_CASE("Go", "[.slow]") { Try("go"); }
TEST_CASE("Maven", "[.slow]") { Try("maven"); }
TEST_CASE("Gradle", "[.slow]") { Try("gradle"); }

TEST_CASE("Claude Code at level gvisor", "[.slow]") {
  CORDON_NEEDS_RUNSC;
  Try("claude", "gvisor");
}

TEST_CASE("Codex at level microvm", "[.slow]") { Try("codex", "microvm"); }

}  // namespace
}  // namespace cordon::testing
