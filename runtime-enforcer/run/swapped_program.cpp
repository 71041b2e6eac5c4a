#include "runtime-enforcer/run/swapped_program.h"

#include <algorithm>
#include <filesystem>

#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

bool ChoosesItsPrograms(const Policy& policy) {
  const auto sets_path = [](const EnvRule& rule) {
    return rule.name == "PATH" && rule.value && !IsBuiltIn(rule.origin);
  };
  return policy.root || policy.vm.image || !policy.python.empty() ||
         std::ranges::any_of(policy.env, sets_path);
}

std::string OnHost(const std::string& inside, const std::vector<audit::MountFacts>& mounts) {
  const audit::MountFacts* holder = nullptr;
  for (const audit::MountFacts& mount : mounts) {
    if (mount.source.starts_with('/') && IsWithin(inside, mount.target) &&
        (holder == nullptr || mount.target.size() > holder->target.size())) {
      holder = &mount;
    }
  }
  return holder == nullptr ? inside : Rebase(inside, holder->target, holder->source);
}

}  // namespace

std::string NoteSwappedProgram(const Policy& policy, const audit::RunStart& start,
                               const std::optional<audit::ExecutableFacts>& executed) {
  const std::string& name = start.command.front();
  if (!executed || name.find('/') != std::string::npos || ChoosesItsPrograms(policy)) return "";
  const std::optional<std::string> meant = FindOnPath(name);
  if (std::error_code absent;
      !meant || std::filesystem::equivalent(*meant, OnHost(executed->path, start.mounts), absent)) {
    return "";
  }
  return "cordon: " + Quoted(name) + " was " + Quoted(executed->path) +
         " in the sandbox, but on your PATH it is " + Quoted(*meant) +
         "\n  to run that one, mount its installation and `pass PATH`, as `cordon init` does\n";
}

}  // namespace cordon::enforcer
