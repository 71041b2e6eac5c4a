#include "runtime-enforcer/services/overlay/git_refs.h"

#include <dirent.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/sha256.h"

namespace cordon::overlay {
namespace {

constexpr size_t kMaxRefBytes = 4096;
constexpr size_t kMaxPackedRefsBytes = size_t{256} << 20;
constexpr size_t kMaxPinnedConfigBytes = 1 << 20;
constexpr size_t kMaxRefNameBytes = 1024;
constexpr size_t kMaxPinnedRefs = 100'000;

llvm::Error AddLooseRefs(const std::string& git_folder, const std::string& folder, Refs& refs) {
  CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(ChildOf(git_folder, folder)));
  if (!status || !S_ISDIR(status->st_mode)) return llvm::Error::success();
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListOwn(ChildOf(git_folder, folder)));
  for (const FolderEntry& entry : entries) {
    const std::string name = folder + "/" + entry.name;
    if (name.size() > kMaxRefNameBytes) continue;
    if (entry.type == DT_DIR) CORDON_TRY(AddLooseRefs(git_folder, name, refs));
    if (entry.type != DT_REG || !IsRefName(name)) continue;
    if (std::string value = ReadRef(ChildOf(git_folder, name)); !value.empty())
      refs[name] = std::move(value);
  }
  return llvm::Error::success();
}

}  // namespace

bool IsObjectId(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) && audit::IsHex(text) &&
         text.find_first_not_of('0') != std::string_view::npos;
}

bool IsRefName(std::string_view name) {
  const auto is_odd = [](unsigned char byte) { return byte <= ' ' || byte == 0x7f; };
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return name.starts_with("refs/") && std::ranges::none_of(name, is_odd) &&
         name.find_first_of("~^:?*[\\") == std::string_view::npos &&
         std::ranges::none_of(std::array{"..", "@{", "//", "/.", ".lock/"}, has) &&
         !name.ends_with(".lock") && !name.ends_with('/') && !name.ends_with('.');
}

std::string ReadRef(const std::string& file) {
  const std::string text = ToOptional(ReadContent(file, kMaxRefBytes)).value_or("");
  const std::string value = llvm::StringRef(text).rtrim().str();
  const bool is_symbolic =
      value.starts_with(kSymbolicPrefix) && IsRefName(value.substr(kSymbolicPrefix.size()));
  return is_symbolic || IsObjectId(value) ? value : "";
}

llvm::Expected<Refs> ReadPackedRefs(const std::string& file) {
  Refs refs;
  CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(file));
  if (!status) return refs;
  CORDON_ASSIGN(const std::string text, ReadContent(file, kMaxPackedRefsBytes));
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    const auto [id, name] = line.split(' ');
    if (IsObjectId(id) && IsRefName(name)) refs[name.str()] = id.str();
  }
  return refs;
}

llvm::Expected<Refs> ReadLooseRefs(const std::string& git_folder) {
  Refs refs;
  CORDON_TRY(AddLooseRefs(git_folder, "refs", refs));
  return refs;
}

llvm::Expected<Refs> ReadRefs(const std::string& git_folder) {
  // In this order, because git packs a reference before it removes the loose one.
  CORDON_ASSIGN(Refs refs, ReadLooseRefs(git_folder));
  CORDON_ASSIGN(Refs packed, ReadPackedRefs(ChildOf(git_folder, "packed-refs")));
  refs.merge(packed);
  return refs;
}

std::string PackedRefsText(const Refs& refs) {
  std::string text = "# pack-refs with: sorted \n";
  for (const auto& [name, value] : refs) {
    if (IsObjectId(value)) text += value + " " + name + "\n";
  }
  return text;
}

std::optional<PinnedRepository> PinnedRepository::Read(const std::string& git_folder) {
  const std::optional<Head> head = ReadHead(git_folder);
  std::optional<Refs> refs = ToOptional(ReadRefs(git_folder));
  if (!head || !refs || refs->size() > kMaxPinnedRefs) return std::nullopt;
  PinnedRepository pin{git_folder, *head, std::move(*refs), "", head->commit};
  pin.ReadConfig();
  return pin;
}

void PinnedRepository::ReadConfig() {
  config =
      ToOptional(ReadContent(ChildOf(git_folder, "config"), kMaxPinnedConfigBytes)).value_or("");
  config_digest = Sha256Hex(config);
}

bool IsGitFolder(const std::string& folder) {
  const auto has = [&](const char* name) {
    return ToOptional(StatusOf(ChildOf(folder, name))).value_or(std::nullopt).has_value();
  };
  return (folder.ends_with("/.git") || folder.find("/.git/modules/") != std::string::npos) &&
         has("HEAD") && has("objects");
}

std::optional<Head> Head::Parse(const std::string& value) {
  if (value.empty()) return std::nullopt;
  if (value.starts_with(kSymbolicPrefix)) return Head{value.substr(kSymbolicPrefix.size()), ""};
  return Head{"", value};
}

std::string Head::Value() const {
  return branch.empty() ? commit : std::string(kSymbolicPrefix) + branch;
}

std::optional<Head> ReadHead(const std::string& git_folder) {
  std::optional<Head> head = Head::Parse(ReadRef(git_folder + "/HEAD"));
  if (!head || head->branch.empty()) return head;
  head->commit = ReadRef(git_folder + "/" + head->branch);
  if (head->commit.starts_with(kSymbolicPrefix)) return std::nullopt;
  if (!head->commit.empty()) return head;
  std::optional<Refs> packed = ToOptional(ReadPackedRefs(git_folder + "/packed-refs"));
  if (!packed) return std::nullopt;
  head->commit = (*packed)[head->branch];
  return head;
}

}  // namespace cordon::overlay
