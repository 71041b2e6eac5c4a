#include "runtime-enforcer/commands/doctor/doctor.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "audit/journal/json_writer.h"
#include "runtime-enforcer/commands/doctor/trials.h"
#include "runtime-enforcer/sandbox/streams.h"

namespace cordon::enforcer {
namespace {

constexpr int kJsonVersion = 1;
constexpr size_t kNameWidth = 17;
constexpr size_t kStatusWidth = 9;

std::string StatusName(Finding::Status status) {
  constexpr std::array<const char*, 4> kNames = {"ok", "partial", "missing", "untried"};
  return kNames[static_cast<size_t>(status)];
}

std::string Padded(std::string text, size_t width) {
  text.resize(std::max(width, text.size() + 1), ' ');
  return text;
}

}  // namespace

Findings Examine() {
  llvm::consumeError(CheckStandardStreams());
  ::signal(SIGCHLD, SIG_DFL);
  // Ctrl-C is deferred until the trials have cleaned up.
  sigset_t ending;
  sigset_t before;
  ::sigemptyset(&ending);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) ::sigaddset(&ending, signal);
  ::sigprocmask(SIG_BLOCK, &ending, &before);
  Findings findings;
  TryKernel(findings);
  TryRuns(findings);
  TryLimits(findings);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return findings;
}

bool IsFit(const Findings& findings) {
  return std::ranges::none_of(findings, [](const Finding& finding) {
    constexpr std::array<std::string_view, 5> kNeeded = {"landlock", "ptrace", "store",
                                                         "host-config", "level-namespace"};
    return finding.status == Finding::Status::kMissing &&
           std::ranges::count(kNeeded, finding.name) > 0;
  });
}

std::string FindingsText(const Findings& findings) {
  std::string text;
  std::vector<std::string_view> told;
  for (const auto& [name, status, detail, fix] : findings) {
    text += Padded(name, kNameWidth) + Padded(StatusName(status), kStatusWidth) + detail + "\n";
    if (fix.empty()) continue;
    text += Padded("", kNameWidth) + Padded("fix:", kStatusWidth);
    text += (std::ranges::count(told, fix) > 0 ? "as above" : fix) + "\n";
    told.push_back(fix);
  }
  return text;
}

std::string FindingsJson(const Findings& findings) {
  utsname system{};
  ::uname(&system);
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject()
      .Number("version", kJsonVersion)
      .String("kernel", system.release)
      .Number("uid", ::geteuid())
      .BeginArray("checks");
  for (const auto& [name, status, detail, fix] : findings) {
    json.BeginObject()
        .String("name", name)
        .String("status", StatusName(status))
        .String("detail", detail)
        .StringUnlessEmpty("fix", fix)
        .EndObject();
  }
  json.EndArray().EndObject();
  return text + "\n";
}

}  // namespace cordon::enforcer
