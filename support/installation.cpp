#include "support/installation.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "support/accounts.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/search_path.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon {
namespace {

constexpr size_t kMaxLinksToProgram = 40;  // Both as in the kernel.
constexpr size_t kMaxInterpreters = 5;

// What a script's first line names: "/bin/sh", or "node" for "#!/usr/bin/env -S node --flag".
std::string InterpreterOf(const std::string& script) {
  std::array<char, 256> start{};
  const UniqueFd file(::open(script.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file || ::read(file.get(), start.data(), start.size() - 1) < 0) return "";
  llvm::StringRef line = llvm::StringRef(start.data()).split('\n').first;
  llvm::SmallVector<llvm::StringRef> words;
  if (line.consume_front("#!")) llvm::SplitString(line, words);
  if (words.empty()) return "";
  if (!EndsWith(words.front(), "/env")) return words.front().str();
  const auto* const program = llvm::find_if(llvm::drop_begin(words), [](llvm::StringRef word) {
    return !StartsWith(word, "-") && !word.contains('=');
  });
  return program == words.end() ? "" : program->str();
}

class Finder {
 public:
  explicit Finder(const std::string& project) : project_(project) {}

  std::optional<Installation> Find(std::string name) {
    while (!name.empty() && found_.programs.size() <= kMaxInterpreters) {
      const std::optional<std::string> path = Locate(name);
      if (!path) break;
      found_.programs.push_back(*path);
      FollowLinks(*path);
      name = InterpreterOf(*path);
      if (IsWithin(*path, project_) && name.find('/') != std::string::npos) break;
    }
    if (found_.programs.empty()) return std::nullopt;
    const char* const path = std::getenv("PATH");
    for (const llvm::StringRef written : llvm::split(path != nullptr ? path : "", ':')) {
      const std::string folder = Normalised(written);
      if (llvm::is_contained(searched_, folder) && !llvm::is_contained(found_.search, folder))
        found_.search.push_back(folder);
    }
    return std::move(found_);
  }

 private:
  std::optional<std::string> Locate(const std::string& name) {
    if (name.find('/') != std::string::npos) {
      const std::string path = Normalised(name.starts_with('/') ? name : project_ + "/" + name);
      std::error_code absent;
      return std::filesystem::is_regular_file(path, absent) ? std::optional(path) : std::nullopt;
    }
    const std::optional<std::string> path = FindOnPath(name);
    if (!path) return std::nullopt;
    if (path != FindInFolders(kSandboxPath, name)) searched_.push_back(ParentOf(Normalised(*path)));
    return Normalised(*path);
  }

  // Each link on the way must be there too, or the program would not be found by that name.
  void FollowLinks(std::string path) {
    for (size_t links = 0; links < kMaxLinksToProgram; ++links) {
      // The project may be a stranger's, so a link in it earns no mount.
      if (IsWithin(path, project_)) return;
      Add(PackageOf(path));
      const std::string folder = ToOptional(RealPath(ParentOf(path))).value_or("/");
      Add(PackageOf(ChildOf(folder, LeafOf(path))));
      std::error_code no_link;
      const std::filesystem::path text = std::filesystem::read_symlink(path, no_link);
      if (no_link) return;
      path = Normalised((folder / text).native());
    }
  }

  // PREFIX/bin/python needs PREFIX/lib too, and a package of npm's needs its neighbours. A prefix
  // that holds much else is not taken whole.
  std::string PackageOf(const std::string& file) const {
    constexpr std::string_view kModules = "/node_modules/";
    if (const size_t at = file.find(kModules); at != std::string::npos)
      return file.substr(0, at + kModules.size() - 1);
    const std::string folder = ParentOf(file);
    std::string prefix = ParentOf(folder);
    const bool holds_programs = LeafOf(folder) == "bin" || LeafOf(folder) == "shims";
    const bool is_shared = LeafOf(prefix) == ".local" || LeafOf(prefix) == ".cargo";
    if (holds_programs && !is_shared && IsWorthMounting(prefix, project_)) return prefix;
    const bool is_packages = holds_programs || !LeafOf(folder).starts_with('.');
    return is_packages && IsWorthMounting(folder, project_) ? folder : file;
  }

  void Add(const std::string& part) {
    const auto holds_it = [&](const std::string& other) { return IsWithin(part, other); };
    if (!IsWorthMounting(part, project_) || llvm::any_of(found_.parts, holds_it)) return;
    std::erase_if(found_.parts, [&](const std::string& other) { return IsWithin(other, part); });
    found_.parts.push_back(part);
  }

  const std::string& project_;
  Installation found_;
  std::vector<std::string> searched_;
};

}  // namespace

std::optional<Installation> FindInstallation(const std::string& command,
                                             const std::string& project) {
  return Finder(project).Find(command);
}

bool IsWorthMounting(const std::string& path, const std::string& project) {
  const std::string real = ToOptional(RealPath(path)).value_or("");
  const std::string home = ToOptional(RealPath(HomeFolder())).value_or("/");
  const auto holds_it = [&](std::string_view folder) { return IsWithin(path, folder); };
  const std::array<std::string_view, 6> shown = {
      "/usr", "/bin", "/sbin", "/lib", "/etc/alternatives", project};
  return path.starts_with('/') && !real.empty() && !IsWithin(home, real) &&
         !IsWithin(project, real) && llvm::none_of(shown, holds_it) &&
         !llvm::is_contained(std::array{"/etc", "/opt", "/tmp", "/var"}, real);
}

}  // namespace cordon
