// Every file is first written to a staging folder. A new bundle then appears with one rename. An
// existing folder may be a mount point or hold other files, so there the files are renamed one by
// one, the manifest last, and renamed back on an error. Only SIGKILL or a power cut can interrupt
// that, and then the digests in the manifest do not match.
#include "compiler/targets/bundle_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <ranges>
#include <set>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/files.h"
#include "support/folders.h"
#include "support/scope_exit.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxManifestBytes = 64 << 20;

fs::file_type TypeOf(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

llvm::Error InTheWay(const fs::path& path) {
  return MakeError(Quoted(path.string()) +
                   " is not part of an earlier bundle; move it away or choose another folder");
}

// Whether `name` stays inside `folder`, through real folders or ones that do not exist yet.
bool StaysInside(const fs::path& folder, const fs::path& name) {
  if (name.empty() || name.is_absolute()) return false;
  fs::path parent = folder;
  for (const fs::path& part : name) {
    if (part == ".." || part == "." || part.empty()) return false;
    const fs::file_type type = TypeOf(parent);
    if (type != fs::file_type::directory && type != fs::file_type::not_found) return false;
    parent /= part;
  }
  return true;
}

// The files of the bundle that is in `folder`, if there is one.
llvm::Expected<std::set<std::string>> EarlierFiles(const fs::path& folder) {
  std::set<std::string> names;
  const fs::path path = folder / kManifestName;
  if (TypeOf(path) != fs::file_type::regular) return names;
  CORDON_ASSIGN(const std::string text, ReadFile(path, kMaxManifestBytes));
  const nlohmann::json manifest = nlohmann::json::parse(text, nullptr, false);
  if (!manifest.contains("format") || manifest["format"] != kBundleFormat ||
      !manifest.contains("files") || !manifest["files"].is_object()) {
    return names;
  }
  names.emplace(kManifestName);
  if (TypeOf(folder / kSignatureName) == fs::file_type::regular) names.emplace(kSignatureName);
  for (const auto& [name, digest] : manifest["files"].items()) {
    if (name.find('\0') == std::string::npos && StaysInside(folder, name) &&
        TypeOf(folder / name) == fs::file_type::regular) {
      names.insert(name);
    }
  }
  return names;
}

// Writes the files to a new folder "new" in a new temporary folder in `parent`, and calls `finish`
// with the temporary folder.
llvm::Error WithStaged(const fs::path& parent, const BundleFiles& files,
                       llvm::function_ref<llvm::Error(const fs::path&)> finish) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before);
  const ScopeExit unblock([&] { ::sigprocmask(SIG_SETMASK, &before, nullptr); });

  CORDON_ASSIGN(const TemporaryFolder stage, TemporaryFolder::Make(parent, ".cordon-"));
  for (const auto& [name, content] : files) {
    const fs::path path = fs::path(stage.path()) / "new" / name;
    CORDON_TRY(MakeDirectories(path.parent_path(), 0777));
    const mode_t mode = content.starts_with("#!") ? 0777 : 0666;
    const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file) return SysError("create", path.string());
    CORDON_TRY(WriteAll(file.get(), content, name));
  }
  return finish(stage.path());
}

llvm::Error Move(const fs::path& from, const fs::path& to) {
  CORDON_TRY(MakeDirectories(to.parent_path(), 0777));
  if (::rename(from.c_str(), to.c_str()) == 0) return llvm::Error::success();
  const int error = errno;
  return SysError("move " + Quoted(from.string()) + " to", to.string(), error);
}

// Makes all of the moves or none.
llvm::Error MoveAll(const std::vector<std::pair<fs::path, fs::path>>& moves) {
  for (size_t done = 0; done < moves.size(); ++done) {
    if (llvm::Error error = Move(moves[done].first, moves[done].second)) {
      while (done-- > 0) {
        error = llvm::joinErrors(std::move(error), Move(moves[done].second, moves[done].first));
      }
      return error;
    }
  }
  return llvm::Error::success();
}

void RemoveEmptyParents(const fs::path& folder, const fs::path& name) {
  for (fs::path parent = name.parent_path(); !parent.empty(); parent = parent.parent_path()) {
    if (::rmdir((folder / parent).c_str()) != 0) return;
  }
}

llvm::Error ReplaceIn(const fs::path& folder, const BundleFiles& files) {
  const UniqueFd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return SysError("open the folder", folder.string());
  ::flock(lock.get(), LOCK_EX);  // Serialises concurrent compiles, if the file system has locks.

  CORDON_ASSIGN(const std::set<std::string> earlier, EarlierFiles(folder));
  for (const auto& [name, content] : files) {
    if (earlier.contains(name)) continue;
    if (!StaysInside(folder, name)) return InTheWay((folder / name).parent_path());
    if (TypeOf(folder / name) != fs::file_type::not_found) return InTheWay(folder / name);
  }
  return WithStaged(folder, files, [&](const fs::path& stage) {
    std::vector<std::pair<fs::path, fs::path>> moves;
    for (const std::string& name : earlier) {
      if (name != kManifestName) moves.emplace_back(folder / name, stage / "old" / name);
    }
    for (const auto& [name, content] : files) {
      if (name != kManifestName) moves.emplace_back(stage / "new" / name, folder / name);
    }
    moves.emplace_back(stage / "new" / kManifestName, folder / kManifestName);
    llvm::Error error = MoveAll(moves);
    for (const std::string& name : earlier) RemoveEmptyParents(folder, name);
    for (const auto& [name, content] : files) RemoveEmptyParents(folder, name);
    return error;
  });
}

}  // namespace

llvm::Error WriteBundle(const std::string& folder, const BundleFiles& files) {
  if (folder.empty()) return MakeError("the output folder's name is empty");
  fs::path path = fs::path(".") / folder;
  if (!path.has_filename()) path = path.parent_path();
  if (TypeOf(path) != fs::file_type::not_found) {
    CORDON_ASSIGN(const std::string real, RealPath(folder));
    return ReplaceIn(real, files);
  }
  CORDON_TRY(MakeDirectories(path.parent_path(), 0777));
  return WithStaged(path.parent_path(), files, [&](const fs::path& stage) -> llvm::Error {
    if (::rename((stage / "new").c_str(), path.c_str()) == 0) return llvm::Error::success();
    if (errno != ENOTEMPTY && errno != EEXIST) return SysError("create", folder);
    return ReplaceIn(path, files);  // Another compile created the folder first.
  });
}

}  // namespace cordon
