#include "runtime-enforcer/services/git/config_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/services/git/carried_settings.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

constexpr int kMaxIncludeDepth = 10;  // git's own.
constexpr size_t kMaxConfigFiles = 200;
constexpr size_t kMaxNamedFileBytes = 1 << 20;

std::string VariableOr(const char* name, const std::string& otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string GitString(StringRef text) {
  std::string quoted = "\"";
  for (const char each : text) {
    if (each == '"' || each == '\\' || each == '\n') quoted += '\\';
    quoted += each == '\n' ? 'n' : each;
  }
  return quoted + '"';
}

std::string ConfigLine(StringRef key, const std::optional<std::string>& value) {
  const auto [head, name] = key.rsplit('.');
  const auto [section, subsection] = head.split('.');
  return "[" + section.str() + (section == head ? "" : " " + GitString(subsection)) + "]\n" +
         name.str() + (value ? " = " + GitString(*value) : "") + "\n";
}

bool IsTrue(const std::optional<std::string>& value) {
  return !value ||
         !llvm::is_contained(std::array{"", "false", "no", "off", "0"}, StringRef(*value).lower());
}

class ConfigWriter {
 public:
  ConfigWriter(const ProjectFolders& projects, const std::string& home, const std::string& folder)
      : projects_(projects), home_(home), folder_(folder) {}

  llvm::Expected<SandboxGitConfig> Write() {
    const std::string xdg = VariableOr("XDG_CONFIG_HOME", home_ + "/.config") + "/git";
    std::string& text = config_.text;
    if (const std::string email = VariableOr("EMAIL", ""); !email.empty())
      text += ConfigLine("user.email", email);
    for (const auto& [key, name] :
         {std::pair{"core.excludesfile", "/ignore"}, {"core.attributesfile", "/attributes"}}) {
      CORDON_ASSIGN(const std::optional<std::string> path, CarryFile(key, xdg + name, {}));
      if (path) text += ConfigLine(key, path);
    }
    std::vector<std::string> files = {xdg + "/config", home_ + "/.gitconfig"};
    if (const char* const global = std::getenv("GIT_CONFIG_GLOBAL")) files = {global};
    if (!IsTrue(VariableOr("GIT_CONFIG_NOSYSTEM", "")))
      files.insert(files.begin(), VariableOr("GIT_CONFIG_SYSTEM", "/etc/gitconfig"));
    for (const std::string& file : files) CORDON_TRY(AddFile(file, {}, text));
    CORDON_TRY(AddSettings(CarriedSettingsOfEnvironment(), {}, text));
    return std::move(config_);
  }

 private:
  // The file that a setting is in.
  struct Source {
    std::string path;
    int depth = 0;
    bool is_conditional = false;
    // A workload could have written it, to have any file of the user's copied in.
    bool is_writable = false;
  };

  std::string Expanded(const std::string& path) const {
    return path.starts_with("~/") ? home_ + path.substr(1) : path;
  }

  std::string Keep(std::string content, const std::string& kind = "") {
    std::string path = folder_ + "/" + kind + std::to_string(config_.files.size());
    config_.files[path] = std::move(content);
    return path;
  }

  llvm::Error AddFile(const std::string& path, Source source, std::string& text) {
    if (!path.starts_with('/') || ::access(path.c_str(), F_OK) != 0) return llvm::Error::success();
    if (source.depth++ > kMaxIncludeDepth || ++files_read_ > kMaxConfigFiles)
      return MakeError("your git settings include too many files, or a circle, at " + Quoted(path));
    CORDON_ASSIGN(const WalkedPath walked, Walk(path));
    source.path = path;
    source.is_writable = source.is_writable || projects_.IsWritable(walked);
    CORDON_ASSIGN(const GitSettings settings, ReadCarriedSettings(path));
    return AddSettings(settings, source, text);
  }

  llvm::Error AddSettings(const GitSettings& settings, const Source& source, std::string& text) {
    for (const auto& [key, value] : settings) {
      if (key.starts_with("include")) {
        CORDON_TRY(AddInclude(key, Expanded(value.value_or("")), source, text));
      } else if (key.ends_with(".gpgsign")) {
        config_.signs = config_.signs || IsTrue(value);
      } else if (key == "core.hookspath") {
        AddHooks(Expanded(value.value_or("")), text);
      } else if (llvm::is_contained(std::array{"core.excludesfile", "core.attributesfile",
                                               "commit.template", "mailmap.file"},
                                    key)) {
        CORDON_ASSIGN(const auto path, CarryFile(key, Expanded(value.value_or("")), source));
        text += ConfigLine(key, path.value_or(""));
      } else {
        if (key == "user.useconfigonly" && !source.is_conditional)
          config_.needs_identity = IsTrue(value);
        text += ConfigLine(key, value);
      }
    }
    // If its program is not in the sandbox, git would otherwise commit the unfiltered file.
    for (const auto& [key, value] : settings) {
      if (!key.starts_with("filter.") || !key.ends_with(".clean") || value.value_or("").empty())
        continue;
      const std::string filter = StringRef(key).rsplit('.').first.str();
      text += ConfigLine(filter + ".required", "true");
      config_.text.insert(0, ConfigLine(filter + ".smudge", "cat"));
    }
    return llvm::Error::success();
  }

  llvm::Error AddInclude(StringRef key, std::string path, Source source, std::string& text) {
    if (!path.starts_with('/') && !source.path.empty()) path = ChildOf(ParentOf(source.path), path);
    if (key == "include.path") return AddFile(path, source, text);
    const std::vector<std::string> conditions =
        Conditions(key.split('.').second.rsplit('.').first, source);
    if (conditions.empty()) return llvm::Error::success();
    source.is_conditional = true;
    std::string included;
    CORDON_TRY(AddFile(path, source, included));
    if (included.empty()) return llvm::Error::success();
    const std::string inside = Keep(std::move(included));
    for (const std::string& condition : conditions)
      text += ConfigLine("includeif." + condition + ".path", inside);
    return llvm::Error::success();
  }

  // Completes a `gitdir:` pattern as git does, and moves it into the sandbox.
  std::vector<std::string> Conditions(StringRef condition, const Source& source) const {
    const auto [kind, written] = condition.split(':');
    if (kind != "gitdir" && kind != "gitdir/i") return {condition.str()};
    std::string pattern = written.str();
    const auto real = [](const std::string& path) {
      return ToOptional(RealPath(path)).value_or(path);
    };
    if (pattern.starts_with("~/")) pattern = ChildOf(real(home_), pattern.substr(2));
    if (pattern.starts_with("./") && !source.path.empty())
      pattern = ChildOf(ParentOf(real(source.path)), pattern.substr(2));
    if (!pattern.starts_with('/')) pattern = "**/" + pattern;
    if (pattern.ends_with('/')) pattern += "**";
    std::vector<std::string> conditions = projects_.Translate(pattern, kind == "gitdir/i");
    for (std::string& each : conditions) each.insert(0, kind.str() + ":");
    return conditions;
  }

  void AddHooks(const std::string& path, std::string& text) {
    const std::optional<std::string> inside =
        path.starts_with('/') ? projects_.Inside(ToOptional(RealPath(path)).value_or(path)) : path;
    if (inside || path == "/dev/null") {
      text += ConfigLine("core.hookspath", inside.value_or(path));
      return;
    }
    for (const char* const hook : {"pre-commit", "prepare-commit-msg", "commit-msg"}) {
      if (::access(ChildOf(path, hook).c_str(), X_OK) == 0) config_.hooks = path;
    }
  }

  // Where the sandbox's git finds the file. A relative path starts in the repository.
  llvm::Expected<std::optional<std::string>> CarryFile(StringRef key, const std::string& path,
                                                       const Source& source) {
    if (!path.starts_with('/')) return path;
    std::string content;
    if (key == "core.attributesfile" && !IsTrue(VariableOr("GIT_ATTR_NOSYSTEM", "")))
      content = ToOptional(ReadFile("/etc/gitattributes", kMaxNamedFileBytes)).value_or("");
    if (::access(path.c_str(), R_OK) == 0) {
      CORDON_ASSIGN(const WalkedPath walked, Walk(path));
      if (std::optional<std::string> inside = projects_.Inside(walked.real)) return inside;
      if (source.is_writable || projects_.IsWritable(walked)) {
        return MakeError(
            "git's " + key.str() + " names " + Quoted(path) +
            ", and the workload could change which file that is; add a `read` mount of " +
            Quoted(walked.real));
      }
      CORDON_ASSIGN(const std::string own, ReadFile(walked.real, kMaxNamedFileBytes));
      content += (content.empty() ? "" : "\n") + own;
    }
    // A run adds its hidden files to each ignore file, which it knows by this name.
    if (key == "core.excludesfile") return Keep(std::move(content), "ignore");
    return content.empty() ? std::nullopt : std::optional(Keep(std::move(content)));
  }

  const ProjectFolders& projects_;
  const std::string& home_;
  const std::string& folder_;
  SandboxGitConfig config_;
  size_t files_read_ = 0;
};

}  // namespace

llvm::Expected<SandboxGitConfig> WriteGitConfig(const ProjectFolders& projects,
                                                const std::string& home,
                                                const std::string& folder) {
  return ConfigWriter(projects, home, folder).Write();
}

}  // namespace cordon::enforcer
