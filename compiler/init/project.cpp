// The project may be a stranger's, so none of its files alone can earn it a mount outside itself.
#include "compiler/init/project.h"

#include <fnmatch.h>

#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/load.h"
#include "compiler/init/tool_survey.h"
#include "support/accounts.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

namespace fs = std::filesystem;

// Each list has spaces between its items.
constexpr std::string_view kSecrets =
    ".env.* *.env .npmrc *.key *.pem *.p12 *.pfx *.tfstate *.tfvars credentials.json secrets.*";
constexpr std::string_view kTemplates = "*example* *sample* *template* *.dist secrets.py";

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

// The repository must name this worktree in turn.
std::string MainRepository(const fs::path& folder) {
  const fs::path own = PathIn(folder / ".git", "gitdir: ");
  if (own.empty() || PathIn(own / "gitdir", "") != folder / ".git") return "";
  return PortablePath(PathIn(own / "commondir", ""));
}

// Those that the standard library does not hide already.
std::set<std::string> FindSecrets(const std::set<std::string>& names) {
  const LoadedPolicy library =
      LoadPolicyText("library", "policy p extends std.secrets { mounts { write \".\" } }");
  const FileView files(*library.policy, {"/home", "/project"});
  std::set<std::string> secrets;
  for (const std::string& name : names) {
    if (Matches(kSecrets, name) && !Matches(kTemplates, name) &&
        files.Decide(Access::kRead, "/project/" + name).allowed) {
      secrets.insert(name);
    }
  }
  return secrets;
}

}  // namespace

llvm::Expected<Project> SurveyProject(const std::string& folder,
                                      const std::vector<std::string>& wanted) {
  CORDON_ASSIGN(const std::string real, RealPath(folder));
  if (real == "/" || IsWithin(Real(HomeFolder()).native(), real)) {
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
  ToolSurvey survey(real, project);
  for (const std::string& name : wanted) {
    const auto tool = std::ranges::find(KnownTools(), name, &KnownTool::name);
    if (tool == KnownTools().end()) return MakeError("unknown tool " + Quoted(name));
    CORDON_TRY(survey.Add(*tool, name));
  }
  for (const KnownTool& tool : KnownTools()) {
    const std::string marks = llvm::join(tool.Words("marks"), " ");
    const auto mark = llvm::find_if(names, [&](auto& name) { return Matches(marks, name); });
    if (mark != names.end()) CORDON_TRY(survey.Add(tool, *mark));
  }
  project.main_repository = MainRepository(real);
  project.secrets = FindSecrets(names);
  return project;
}

}  // namespace cordon
