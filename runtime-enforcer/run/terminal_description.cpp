#include "runtime-enforcer/run/terminal_description.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/level_traits.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxDescriptionBytes = 32768;  // As in ncurses.
constexpr const char* kDescriptionsInside = "dev/cordon/terminfo";

std::string CallersVariable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// In the places that ncurses tries before the system's. `name` is such as "x/xterm".
std::optional<std::string> FindOwnDescription(const std::string& name) {
  const std::string places = CallersVariable("TERMINFO") + ":" + CallersVariable("HOME") +
                             "/.terminfo:" + CallersVariable("TERMINFO_DIRS");
  for (const llvm::StringRef folder : llvm::split(places, ':')) {
    const std::string path = folder.str() + "/" + name;
    if (std::error_code absent; folder.empty() || !std::filesystem::is_regular_file(path, absent))
      continue;
    std::optional<std::string> bytes = ToOptional(ReadFile(path, kMaxDescriptionBytes));
    // Only the two compiled formats, so that a link there hands over no other file.
    if (bytes && (bytes->starts_with("\x1a\x01") || bytes->starts_with("\x1e\x02"))) return bytes;
  }
  return std::nullopt;
}

}  // namespace

void AddTerminalDescription(const Job& job, Setup& setup) {
  const std::string term = CallersVariable("TERM");
  const auto rule = std::ranges::find(setup.env, "TERM", &EnvRule::name);
  if (!TraitsOf(job.level).has_namespaces || rule == setup.env.end() || rule->value ||
      term.empty() || !llvm::isAlnum(term.front()) || term.find('/') != std::string::npos ||
      std::ranges::count(setup.env, "TERMINFO", &EnvRule::name) > 0) {
    return;
  }
  const std::string name = term.substr(0, 1) + "/" + term;
  std::optional<std::string> description = FindOwnDescription(name);
  if (!description) return;
  setup.mounts.push_back({.kind = MountKind::kFile,
                          .target = {.rest = kDescriptionsInside + ("/" + name)},
                          .content = std::move(*description)});
  setup.env.push_back({"TERMINFO", std::string("/") + kDescriptionsInside});
}

}  // namespace cordon::enforcer
