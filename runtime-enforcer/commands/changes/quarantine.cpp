#include "runtime-enforcer/commands/changes/quarantine.h"

#include <array>

#include <llvm/Support/Endian.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

constexpr size_t kBatchBytes = size_t{64} << 20;
constexpr uint32_t kUnpackLimit = 100;  // As in a fetch, fewer objects are stored loose.

// For a path within objects/. Alternates, commit graphs and multi-pack indexes are left behind.
bool HoldsObjects(llvm::StringRef name) {
  const auto [folder, leaf] = name.split('/');
  if (folder.size() == 2) return IsObjectId((folder + leaf).str());
  return folder == "pack" && !leaf.contains('/') && StartsWith(leaf, "pack-") &&
         (EndsWith(leaf, ".pack") || EndsWith(leaf, ".idx"));
}

bool IsSharedIndex(llvm::StringRef name) {
  return name.consume_front("sharedindex.") && IsObjectId(name);
}

}  // namespace

llvm::Expected<Quarantine> Quarantine::Make(const ChangeSet& set, const std::string& git_folder,
                                            size_t id_size) {
  Quarantine made;
  CORDON_ASSIGN(made.work_, WorkFolder::Make(ParentOf(set.folder)));
  made.git_folder_ = git_folder;
  made.id_size_ = id_size;
  CORDON_TRY(made.MakeRepository("git"));
  CORDON_TRY(made.BorrowFromHost("git"));
  CORDON_TRY(MakeDirectories(made.PathOf("empty"), audit::kFolderMode));
  made.git_ = {made.PathOf("empty"),
               {{"GIT_DIR", made.PathOf("git")}, {"GIT_WORK_TREE", made.PathOf("empty")}}};
  return made;
}

std::string Quarantine::PathOf(const std::string& name) const {
  return ChildOf(work_.folder.path(), name);
}

llvm::Error Quarantine::MakeRepository(const std::string& name) const {
  for (const char* const folder : {"/objects/info", "/objects/pack", "/refs"})
    CORDON_TRY(MakeDirectories(PathOf(name + folder), audit::kFolderMode));
  CORDON_TRY(ReplaceFile(PathOf(name + "/HEAD"), "ref: refs/heads/none\n", audit::kFileMode));
  std::string config = "[core]\nsplitIndex = false\nfsync = none\n";
  if (id_size_ == 64)
    config += "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n";
  return ReplaceFile(PathOf(name + "/config"), config, audit::kFileMode);
}

llvm::Error Quarantine::BorrowFromHost(const std::string& name) const {
  // Through a link, because the file of alternates has a syntax and the host's path may be
  // anything.
  const std::string link = PathOf(name + "/objects/host");
  if (::symlink(ChildOf(git_folder_, "objects").c_str(), link.c_str()) != 0)
    return SysError("create", link);
  CORDON_TRY(CopyIn(ChildOf(git_folder_, "shallow"), name + "/shallow"));
  return ReplaceFile(PathOf(name + "/objects/info/alternates"), "host\n", audit::kFileMode);
}

llvm::Error Quarantine::CopyIn(const std::string& from, const std::string& name) const {
  const std::string path = PathOf(name);
  CORDON_TRY(RemoveTree(path));
  CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(from));
  if (!status || !S_ISREG(status->st_mode)) return llvm::Error::success();
  CORDON_TRY(MakeDirectories(ParentOf(path), audit::kFolderMode));
  const UniqueFd to(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, audit::kFileMode));
  if (!to) return SysError("create", path);
  return CopyContent(from, to, path);
}

llvm::Error Quarantine::Admit(const ChangeSet& set) {
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListOwn(git_folder_));
  for (const FolderEntry& entry : entries) {
    if (IsSharedIndex(entry.name))
      CORDON_TRY(CopyIn(ChildOf(git_folder_, entry.name), "git/" + entry.name));
  }
  bool has_objects = false;
  for (const Change& change : set.changes) {
    llvm::StringRef name = change.path;
    if (change.after.type != FileState::Type::kFile || !name.consume_front(git_folder_) ||
        !name.consume_front("/")) {
      continue;
    }
    if (IsSharedIndex(name) || name == "shallow") {
      CORDON_TRY(CopyIn(set.CopyOf(change), "git/" + name.str()));
    } else if (name.consume_front("objects/") && HoldsObjects(name)) {
      CORDON_TRY(CopyIn(set.CopyOf(change), "raw/objects/" + name.str()));
      has_objects = true;
    }
  }
  return has_objects ? Repack() : llvm::Error::success();
}

llvm::Error Quarantine::Repack() {
  CORDON_TRY(MakeRepository("raw"));
  const Git raw = Git::For(PathOf("raw"));
  CORDON_ASSIGN(const std::string ids,
                raw.Run({"cat-file", "--batch-all-objects", "--batch-check=%(objectname)"}));
  CORDON_TRY(BorrowFromHost("raw"));
  const std::string path = PathOf("pack");
  pack_.Reset(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, audit::kFileMode));
  if (!pack_) return SysError("create", path);
  // --local leaves out each object whose id the host has.
  CORDON_TRY(raw.Run({"pack-objects", "--quiet", "--local", "--window=0", "--stdout"}, ids,
                     {{STDOUT_FILENO, pack_.get()}})
                 .takeError());
  CORDON_TRY(RemoveTree(PathOf("raw")));
  ::lseek(pack_.get(), 0, SEEK_SET);
  return git_.Run({"index-pack", "--stdin", "--fsck-objects"}, "", {{STDIN_FILENO, pack_.get()}})
      .takeError();
}

llvm::Error Quarantine::Release(const Git& host) const {
  if (!pack_) return llvm::Error::success();
  std::array<char, 4> count{};
  if (::pread(pack_.get(), count.data(), count.size(), 8) != std::ssize(count))
    return SysError("read", PathOf("pack"));
  ::lseek(pack_.get(), 0, SEEK_SET);
  using Words = std::vector<std::string>;
  // The run's copies are removed next, so the objects must be on the disk by then.
  Git durable = host;
  durable.variables["GIT_CONFIG_PARAMETERS"] = "'core.fsync=committed'";
  const bool few = llvm::support::endian::read32be(count.data()) < kUnpackLimit;
  return durable
      .Run(few ? Words{"unpack-objects", "-q"} : Words{"index-pack", "--stdin"}, "",
           {{STDIN_FILENO, pack_.get()}})
      .takeError();
}

llvm::Expected<bool> Quarantine::IsAncestor(const std::string& older,
                                            const std::string& newer) const {
  if (!IsObjectId(older) || !IsObjectId(newer)) return false;
  CORDON_ASSIGN(const Captured answer, git_.Try({"merge-base", "--is-ancestor", older, newer}));
  return answer.ok();
}

llvm::Expected<GitEntries> Quarantine::Tree(const std::string& commit) const {
  GitEntries entries;
  if (commit.empty()) return entries;
  CORDON_ASSIGN(const std::string listing, git_.Run({"ls-tree", "-r", "-z", commit}));
  for (const llvm::StringRef record : Records(listing, '\0')) {
    const auto [facts, path] = record.split('\t');  // MODE TYPE ID
    entries[path.str()] = (facts.split(' ').first + " " + facts.rsplit(' ').second + " 0\n").str();
  }
  return entries;
}

llvm::Expected<GitEntries> Quarantine::Index(const std::string& file) const {
  CORDON_TRY(CopyIn(file, "git/index"));
  CORDON_ASSIGN(const std::string listing, git_.Run({"ls-files", "--stage", "-z"}));
  GitEntries entries;
  for (const llvm::StringRef record : Records(listing, '\0')) {
    const auto [facts, path] = record.split('\t');
    entries[path.str()] += facts.str() + "\n";
  }
  return entries;
}

llvm::Error Quarantine::ForEachBlob(
    const std::vector<std::string>& names, size_t max_bytes,
    llvm::function_ref<void(size_t index, std::string_view)> visit) const {
  if (names.empty()) return llvm::Error::success();
  std::string questions;
  for (const std::string& name : names)
    questions += (name.find_first_of("\r\n") == std::string::npos ? name : "none") + "\n";
  CORDON_ASSIGN(
      const std::string answers,
      git_.Run({"cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize)"}, questions));
  const llvm::SmallVector<llvm::StringRef> lines = Records(answers, '\n');
  if (lines.size() != names.size()) return MakeError("git cat-file left out an answer");
  for (size_t next = 0; next < names.size();) {
    std::vector<std::pair<size_t, size_t>> batch;  // An index and a size.
    std::string ids;
    for (size_t bytes = 0; next < names.size() && bytes < kBatchBytes; ++next) {
      const auto [type, rest] = lines[next].split(' ');
      const auto [id, digits] = rest.split(' ');
      size_t size = 0;
      if (type != "blob" || digits.getAsInteger(10, size) || size > max_bytes) continue;
      batch.emplace_back(next, size);
      ids += id.str() + "\n";
      bytes += size;
    }
    CORDON_ASSIGN(const std::string contents, git_.Run({"cat-file", "--batch"}, ids));
    llvm::StringRef rest = contents;
    for (const auto& [index, size] : batch) {
      rest = rest.split('\n').second;
      visit(index, rest.take_front(size));
      rest = rest.substr(size + 1);
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::overlay
