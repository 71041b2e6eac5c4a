#include "runtime-enforcer/monitor/covers/git_leftovers.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/covers/own_names.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

constexpr auto kTrustedFiles =
    std::to_array<std::pair<const char*, GitFile>>({{"config", GitFile::kConfig},
                                                    {"config.worktree", GitFile::kConfig},
                                                    {"hooks", GitFile::kHooks},
                                                    {"commondir", GitFile::kCommonDir}});

bool IsPlanFolder(const std::string& name) { return name == "rebase-merge" || name == "sequencer"; }

// By git's own test.
bool IsRepository(const std::string& folder) {
  const auto has = [&](const char* name) { return InodeOf(ChildOf(folder, name)) != 0; };
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

// A strategy NAME is the program git-merge-NAME, which is a path if it has a slash.
bool PlansAProgram(const std::string& folder) {
  const auto any_line = [&](const char* name, auto is_program) {
    const std::string path = ChildOf(folder, name);
    const std::optional<std::string> text = ReadPlainFile(path, 64 << 20);
    return text ? llvm::any_of(llvm::split(*text, '\n'), is_program) : InodeOf(path) != 0;
  };
  const auto is_exec = [](llvm::StringRef line) {
    const llvm::StringRef command = llvm::getToken(line).first;
    return command == "exec" || command == "x";
  };
  const auto has_slash = [](llvm::StringRef line) { return line.contains('/'); };
  return any_line("git-rebase-todo", is_exec) || any_line("strategy", has_slash) ||
         any_line("opts", has_slash);
}

}  // namespace

void GitLeftovers::NoteWrite(const std::string& path, bool exists) {
  const std::string name = LeafOf(path);
  const std::string folder = ParentOf(path);
  const auto is_named = [&](const auto& file) { return name == file.first; };
  // Calls that must fail would otherwise fill the monitor's memory.
  const auto note = [&](std::set<std::string>& paths, const std::string& noted) {
    if (InodeOf(folder) != 0) paths.insert(noted);
  };
  if ((name == "HEAD" && !exists) || llvm::any_of(kTrustedFiles, is_named))
    note(repositories_, folder);
  if (LeafOf(folder) == "hooks" && IsHookName(name)) note(repositories_, ParentOf(folder));
  if (name == ".git") note(pointers_, path);
  if (IsPlanFolder(name)) note(plans_, path);
  if (IsPlanFolder(LeafOf(folder))) note(plans_, folder);
}

void GitLeftovers::NoteMove(const std::string& from, const std::string& to) {
  // The old names stay, because the call may fail.
  for (std::set<std::string>* const paths : {&repositories_, &pointers_, &plans_}) {
    std::vector<std::string> moved;
    if (paths->contains(from)) moved.push_back(to);
    for (auto path = paths->lower_bound(from + '/'); path != paths->end() && IsWithin(*path, from);
         ++path) {
      moved.push_back(Rebase(*path, from, to));
    }
    paths->insert(moved.begin(), moved.end());
  }
}

std::vector<GitLeftovers::Danger> GitLeftovers::Find(const GitSafety& safety) const {
  std::vector<Danger> dangers;
  for (const std::string& folder : repositories_) {
    if (!IsRepository(folder)) continue;
    for (const auto& [name, kind] : kTrustedFiles) {
      const std::string path = ChildOf(folder, name);
      const std::string why = safety.IsGuarded(path) ? "" : safety.Of(kind, path);
      if (why.empty()) continue;
      dangers.push_back({ChildOf(folder, "HEAD"), "it makes a repository whose " +
                                                      std::string(name) + " is unsafe: " + why});
      break;
    }
  }
  for (const std::string& path : pointers_) {
    if (std::string why = safety.Of(GitFile::kPointer, path); !why.empty())
      dangers.push_back({path, std::move(why)});
  }
  for (const std::string& folder : plans_) {
    if (InodeOf(ChildOf(ParentOf(folder), "HEAD")) != 0 && PlansAProgram(folder))
      dangers.push_back({folder, "git would run a command from it to continue"});
  }
  return dangers;
}

}  // namespace cordon::enforcer
