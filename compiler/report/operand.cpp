// Only `git cat-file` is run, which starts no hook or filter of the repository.
#include "compiler/report/operand.h"

#include <filesystem>

#include "support/child_process.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::report {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxAnswerBytes = 2 << 20;

llvm::Expected<std::string> CatFile(const std::string& object) {
  CORDON_ASSIGN(
      const Captured git,
      Capture({"git", "-c", "core.fsmonitor=false", "cat-file", "--batch", "--follow-symlinks"}, {},
              {.input = object + "\n", .max_bytes = kMaxAnswerBytes}));
  if (git.exceeded == Captured::Limit::kSize) return MakeError("it is too large for a policy");
  if (!git.ok()) return MakeError("git says " + Quoted(llvm::StringRef(git.err).split('\n').first));
  // "ID blob SIZE\nCONTENT\n"
  const auto [header, content] = llvm::StringRef(git.out).split('\n');
  if (EndsWith(header, " missing"))
    return MakeError("git has no such revision, or no such file in it");
  if (!StartsWith(header.split(' ').second, "blob ")) {
    return MakeError("it is not a file of that revision");
  }
  return content.drop_back().str();
}

llvm::Expected<std::string> ReadAtRevision(const std::string& revision, const std::string& path) {
  // A path outside the repository is in no revision.
  if (path.starts_with('/')) {
    std::error_code error;
    if (fs::is_regular_file(path, error)) return ReadFile(path, kMaxAnswerBytes);
    return MakeError("cannot read " + Quoted(path) + ": it is not a regular file");
  }
  const std::string object =
      revision + ":" + (path.starts_with("./") ? "./" : "") + Normalised(path);
  llvm::Expected<std::string> text = object.find('\n') == std::string::npos
                                         ? CatFile(object)
                                         : MakeError("its name has a line break");
  if (text) return text;
  return MakeError("cannot read " + Quoted(object) + ": " + llvm::toString(text.takeError()));
}

// Where the revision ends. "HEAD@{10:00}" has a colon of its own.
size_t FindColon(const std::string& name) {
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '{') ++depth;
    if (name[at] == '}' && depth > 0) --depth;
    if (name[at] == ':' && depth == 0) return at;
  }
  return std::string::npos;
}

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

std::string Operand::Where(const Origin& origin) const {
  const std::string& file = origin.file;
  const bool is_beside = !file.empty() && !file.starts_with("std/") && !file.starts_with('/');
  if (!is_beside) return Printable(origin.ToString());
  const std::string path = Normalised(folder + file);
  const bool from_here = !revision.empty() && folder.starts_with("./");
  return Printable(revision + (from_here ? "./" : "") + path + ":" + std::to_string(origin.line));
}

llvm::Expected<Operand> LoadOperand(const std::string& name, LoadOptions options) {
  std::error_code error;
  size_t colon = FindColon(name);
  if (colon != std::string::npos && fs::exists(name, error)) {
    // Otherwise a change could add a file with that name, and so be compared with itself.
    if (!name.starts_with("./") && !name.starts_with('/') &&
        !llvm::errorToBool(
            ReadAtRevision(name.substr(0, colon), name.substr(colon + 1)).takeError())) {
      return MakeError(Quoted(name) +
                       " is both a path here and a file of a revision; start it with './' for the "
                       "path, or remove the path");
    }
    colon = std::string::npos;
  }
  if (colon == std::string::npos) {
    CORDON_ASSIGN(LoadedPolicy loaded, LoadPolicy(name, options));
    return Operand{name, "", loaded.manifest_sha256.empty() ? FolderOf(name) : "",
                   std::move(loaded)};
  }
  const std::string revision = name.substr(0, colon);
  const std::string path = name.substr(colon + 1);
  if (path.starts_with('/')) {
    return MakeError("in " + Quoted(name) +
                     ", the path starts at the top of the repository, or here with './'");
  }
  options.read_file = [&](const std::string& file) { return ReadAtRevision(revision, file); };
  CORDON_ASSIGN(LoadedPolicy loaded, LoadPolicy(path, options));
  if (loaded.has_errors) loaded.diagnostics.insert(0, "in revision " + Quoted(revision) + ":\n");
  return Operand{name, revision + ":", FolderOf(path), std::move(loaded)};
}

}  // namespace cordon::report
