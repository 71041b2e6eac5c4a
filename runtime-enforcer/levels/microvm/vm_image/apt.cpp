#include "runtime-enforcer/levels/microvm/vm_image/apt.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kLinesOfComplaint = 4;

// The host's hooks would act on the host's own lists and cache.
constexpr std::string_view kWithoutHooks =
    "#clear APT::Update::Pre-Invoke;\n"
    "#clear APT::Update::Post-Invoke;\n"
    "#clear APT::Update::Post-Invoke-Success;\n"
    "#clear AptCli::Hooks;\n"
    "#clear Acquire::IndexTargets::deb::Translations;\n";

std::vector<llvm::StringRef> Lines(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> lines;
  text.split(lines, '\n', -1, /*KeepEmpty=*/false);
  return {lines.begin(), lines.end()};
}

std::string LastLines(const std::string& output) {
  const std::vector<llvm::StringRef> lines = Lines(output);
  std::string text;
  for (size_t i = lines.size() - std::min(lines.size(), kLinesOfComplaint); i < lines.size(); ++i)
    text += "\n  " + Printable(lines[i].trim());
  return text;
}

std::vector<std::string> Joined(std::vector<std::string> first,
                                const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

llvm::Expected<std::vector<Package>> PackagesIn(const std::string& folder) {
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(folder));
  std::vector<Package> packages;
  for (const FolderEntry& entry : entries) {
    if (!entry.name.ends_with(".deb")) continue;
    // NAME_VERSION_ARCHITECTURE.deb, with an epoch's colon escaped.
    const auto [name, rest] = llvm::StringRef(entry.name).split('_');
    std::string version = rest.split('_').first.str();
    if (const size_t at = version.find("%3a"); at != std::string::npos) version.replace(at, 3, ":");
    packages.push_back({name.str(), version, ChildOf(folder, entry.name)});
  }
  return packages;
}

}  // namespace

llvm::Expected<std::string> RunTool(const std::vector<std::string>& argv,
                                    const std::string& folder) {
  CORDON_ASSIGN(
      const Captured tool,
      Capture(argv, {.variables = {{"LC_ALL", "C"}}, .folder = folder, .death_signal = SIGTERM},
              {.merge_errors = true}));
  if (tool.ok()) return llvm::StringRef(tool.out).trim().str();
  return MakeError(argv.front() + " " + tool.exit.Describe() + ":" + LastLines(tool.out));
}

llvm::Expected<std::string> Apt::Run(const char* program, const std::vector<std::string>& words,
                                     const std::string& folder) const {
  std::vector<std::string> argv = {program, "-o", "Debug::NoLocking=true"};
  // Root's apt would fetch as a user who cannot enter the store.
  if (::geteuid() == 0) argv.insert(argv.end(), {"-o", "APT::Sandbox::User=root"});
  // Act as if nothing were installed. apt's index of the lists is slow to make, so keep it if
  // possible.
  argv.insert(argv.end(),
              {"-o", "Dir::State::status=/dev/null", "-o", "Dir::Cache::srcpkgcache=", "-o",
               "Dir::Cache::pkgcache=" + (work_.empty() ? "" : work_ + "/index")});
  return RunTool(Joined(Joined(std::move(argv), options_), words), folder);
}

llvm::Error Apt::Update() {
  CORDON_TRY(MakeDirectories(work_ + "/lists/partial", 0700));
  CORDON_TRY(ReplaceFile(work_ + "/apt.conf", kWithoutHooks, 0600));
  options_ = {"-c", work_ + "/apt.conf", "-o", "Dir::State::lists=" + work_ + "/lists"};
  // Otherwise a source that cannot be reached is only a warning, and its packages seem not to
  // exist.
  return Run("apt-get", {"-qq", "-o", "APT::Update::Error-Mode=any", "update"}).takeError();
}

llvm::Expected<std::map<std::string, std::string>> Apt::Candidates(
    const std::vector<std::string>& names) const {
  CORDON_ASSIGN(const std::string text, Run("apt-cache", Joined({"policy", "--"}, names)));
  std::map<std::string, std::string> versions;
  std::string name;
  for (llvm::StringRef line : Lines(text)) {
    if (!StartsWith(line, " ")) name = line.split(':').first.str();
    // A name that is not in the lists is taken as a pattern, which may match others.
    if (line.consume_front("  Candidate: ") && line != "(none)" && std::ranges::count(names, name))
      versions[name] = line.str();
  }
  return versions;
}

llvm::Expected<std::vector<std::string>> Apt::KernelPackages(const std::string& name) const {
  std::vector<std::string> names = {name};
  for (size_t next = 0; next < names.size(); ++next) {
    CORDON_ASSIGN(const std::string text, Run("apt-cache", {"depends", "--", names[next]}));
    for (llvm::StringRef line : Lines(text)) {
      if (!line.consume_front("  Depends: ")) continue;
      const bool is_part = StartsWith(line, "linux-image-") || StartsWith(line, "linux-binary-") ||
                           StartsWith(line, "linux-base-") ||
                           (StartsWith(line, "linux-modules-") && !line.contains("-extra-"));
      if (is_part && std::ranges::count(names, line.str()) == 0) names.push_back(line.str());
    }
  }
  return names;
}

llvm::Expected<std::vector<Package>> Apt::Download(const std::vector<std::string>& names,
                                                   Dependencies dependencies) {
  std::vector<std::string> all = names;
  if (dependencies == Dependencies::kInclude) {
    CORDON_ASSIGN(
        const std::string text,
        Run("apt-get", Joined({"--simulate", "--no-install-recommends", "install", "--"}, names)));
    all.clear();
    for (llvm::StringRef line : Lines(text)) {
      if (line.consume_front("Inst ")) all.push_back(line.split(' ').first.str());
    }
  }
  const std::string folder = work_ + "/packages-" + std::to_string(++downloads_);
  CORDON_TRY(MakeDirectories(folder, 0700));
  CORDON_TRY(Run("apt-get", Joined({"-qq", "download", "--"}, all), folder).takeError());
  return PackagesIn(folder);
}

bool IsPackageName(std::string_view name) {
  return name.size() > 1 && llvm::isAlnum(name.front()) &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == std::string::npos;
}

bool IsNewerPackage(const std::string& version, const std::string& than) {
  return version != than &&
         !llvm::errorToBool(
             RunTool({"dpkg", "--compare-versions", "--", version, "gt", than}).takeError());
}

llvm::Error ExtractPackage(const Package& package, const std::string& tree) {
  // dpkg-deb's own extraction would replace the link /bin with a folder.
  const char* const script =
      R"(dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink --no-same-owner -C "$2")";
  return RunTool({"sh", "-c", script, "sh", package.file, tree}).takeError();
}

}  // namespace cordon::enforcer
