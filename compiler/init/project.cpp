// The project may be a stranger's, so none of its files alone can earn it a mount outside itself.
#include "compiler/init/project.h"

#include <fnmatch.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/paths.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon {
namespace {

namespace fs = std::filesystem;

// Each list has spaces between its items.
struct Language {
  std::string_view marks;  // Patterns of file names.
  std::string_view parent;
  std::string_view programs;
  std::string_view homes;  // What the programs read beneath the home.
  std::string_view variables;
};

constexpr std::array kLanguages = {
    Language{".git", "std.git", "git"},
    Language{"pyproject.toml setup.py requirements*.txt Pipfile *.py", "std.python",
             "python3 python", "", "PYENV_ROOT PYENV_VERSION"},
    Language{"package.json *.js *.mjs *.ts", "std.node", "node npm"},
    Language{"Makefile GNUmakefile makefile CMakeLists.txt meson.build configure *.c *.cc *.cpp",
             "std.build", "cc make cmake ninja"},
    Language{"Cargo.toml", "std.build", "cargo", ".rustup .cargo/registry .cargo/git",
             "RUSTUP_HOME RUSTUP_TOOLCHAIN"},
    Language{"go.mod", "std.build", "go", "go/pkg/mod", "GOTOOLCHAIN"},
};

constexpr std::string_view kSecrets =
    ".env.* *.env .npmrc *.key *.pem *.p12 *.pfx *.tfstate *.tfvars credentials.json secrets.*";
constexpr std::string_view kTemplates = "*example* *sample* *template* *.dist secrets.py";
constexpr std::string_view kAutomation =
    ".github/workflows .github/actions .gitlab-ci.yml .circleci Jenkinsfile "
    ".pre-commit-config.yaml "
    ".husky .githooks .devcontainer .vscode .envrc";

auto Items(std::string_view list) {
  llvm::SmallVector<llvm::StringRef> items;
  llvm::SplitString(list, items);
  return items;
}

bool Matches(std::string_view patterns, const std::string& name) {
  return llvm::any_of(Items(patterns), [&](llvm::StringRef pattern) {
    return ::fnmatch(pattern.str().c_str(), name.c_str(), 0) == 0;
  });
}

std::string Variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

// Empty if nothing is there.
fs::path Real(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

// The rest of the first line after `prefix`, taken as a path from the file's folder.
fs::path PathIn(const fs::path& file, llvm::StringRef prefix) {
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return {};
  const std::string text = ToOptional(ReadFile(file, 4096)).value_or("");
  llvm::StringRef line = llvm::StringRef(text).split('\n').first.trim();
  return line.consume_front(prefix) ? Real(file.parent_path() / line.str()) : fs::path();
}

class Survey {
 public:
  Survey(fs::path folder, Project& project)
      : folder_(std::move(folder)), home_(Variable("HOME")), project_(project) {}

  void AddLanguage(const Language& language, const std::string& mark) {
    project_.parents.emplace(language.parent, mark);
    for (const llvm::StringRef program : Items(language.programs)) {
      const fs::path path = Normalised(FindOnPath(program).value_or(""));
      if (path.empty()) continue;
      if (!Matches("/usr/local/bin /usr/bin /bin", path.parent_path())) {
        project_.variables.insert("PATH");
      }
      AddInstallation(path);
      AddInstallation(Real(path));
    }
    const std::string first = Items(language.programs).front().str();
    for (const llvm::StringRef name : Items(language.homes)) Add(home_ / name.str(), first);
    for (const llvm::StringRef name : Items(language.variables)) {
      const std::string value = Variable(name.str());
      if (!value.empty()) project_.variables.insert(name.str());
      if (value.starts_with('/')) Add(value, first);
    }
    if (language.parent != "std.python") return;
    for (const char* const name : {".venv", "venv"}) {
      const fs::path python = Real(folder_ / name / "bin/python");
      if (python.filename().string().starts_with("python")) AddInstallation(python);
    }
  }

  // The repository must name this worktree in turn.
  void AddMainRepository() {
    const fs::path own = PathIn(folder_ / ".git", "gitdir: ");
    if (!own.empty() && PathIn(own / "gitdir", "") == folder_ / ".git") {
      project_.main_repository = Portable(PathIn(own / "commondir", ""));
    }
  }

 private:
  // PREFIX/bin/python needs PREFIX/lib too. A prefix that holds much else is not granted whole.
  void AddInstallation(const fs::path& program) {
    const fs::path bin = program.parent_path();
    const fs::path prefix = bin.parent_path();
    const bool is_own = Matches("bin shims", bin.filename()) && !IsBroad(prefix) &&
                        !Matches(".local .cargo", prefix.filename());
    Add(is_own ? prefix : bin, program.filename().replace_extension());
  }

  bool IsBroad(const fs::path& path) const {
    return IsWithin(home_.native(), path.native()) || IsWithin(folder_.native(), path.native());
  }

  void Add(const fs::path& path, const std::string& program) {
    const std::string& text = path.native();
    if (!path.is_absolute() || Real(path).empty() || IsBroad(path) ||
        Matches("/usr /usr/* /bin /sbin", text) || IsWithin(text, folder_.native())) {
      return;
    }
    const std::string portable = Portable(path);
    const auto holds_it = [&](const auto& entry) { return IsWithin(portable, entry.first); };
    if (llvm::none_of(project_.toolchains, holds_it))
      project_.toolchains.emplace(portable, program);
  }

  std::string Portable(const fs::path& path) const {
    const bool in_home = home_.has_relative_path() && IsWithin(path.native(), home_.native());
    return in_home ? "~/" + path.lexically_relative(home_).native() : path.native();
  }

  fs::path folder_;
  fs::path home_;
  Project& project_;
};

}  // namespace

llvm::Expected<Project> SurveyProject(const std::string& folder) {
  CORDON_ASSIGN(const std::string real, RealPath(folder));
  if (real == "/" || IsWithin(Real(Variable("HOME")).native(), real)) {
    return MakeError("a policy for " + Quoted(real) +
                     " would grant your whole home; run this in a project's folder");
  }
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(real, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.insert(entry->path().filename());
  }
  if (error) return SysError("list", real, error.value());

  Project project{.name = fs::path(real).filename()};
  Survey survey(real, project);
  for (const Language& language : kLanguages) {
    const auto mark =
        llvm::find_if(names, [&](auto& name) { return Matches(language.marks, name); });
    if (mark != names.end()) survey.AddLanguage(language, *mark);
  }
  survey.AddMainRepository();
  for (const std::string& name : names) {
    if (Matches(kSecrets, name) && !Matches(kTemplates, name)) project.secrets.insert(name);
  }
  for (const llvm::StringRef path : Items(kAutomation)) {
    if (fs::exists(fs::path(real) / path.str(), error)) project.automation.insert(path.str());
  }
  return project;
}

}  // namespace cordon
