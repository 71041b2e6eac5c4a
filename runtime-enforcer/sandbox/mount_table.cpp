#include "runtime-enforcer/sandbox/mount_table.h"

#include <algorithm>
#include <array>
#include <map>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxMountinfoBytes = 64 << 20;

// The kernel writes a space, tab, newline or backslash as three octal digits.
std::string Unescape(llvm::StringRef field) {
  std::string text;
  while (!field.empty()) {
    unsigned code = 0;
    const bool escaped = field.front() == '\\' && !field.substr(1, 3).getAsInteger(8, code);
    text += escaped ? static_cast<char>(code) : field.front();
    field = field.substr(escaped ? 4 : 1);
  }
  return text;
}

struct Entry {
  llvm::StringRef id;
  llvm::StringRef parent;
  HostMount mount;
};

// Follows the tree as a lookup would: from a mount into its child with the shortest matching point.
bool IsVisible(const Entry& wanted, const std::map<llvm::StringRef, const Entry*>& by_id,
               const std::multimap<llvm::StringRef, const Entry*>& children) {
  const Entry* child = nullptr;
  for (const Entry* entry = &wanted; entry != nullptr;) {
    const std::string& way = child != nullptr ? child->mount.point : entry->mount.point;
    const auto [first, last] = children.equal_range(entry->id);
    const bool covered = std::any_of(first, last, [&](const auto& other) {
      return other.second != child && other.second != entry &&
             IsWithin(way, other.second->mount.point);
    });
    if (covered) return false;
    child = entry;
    const auto parent = by_id.find(entry->parent);
    entry = parent == by_id.end() || parent->second == entry ? nullptr : parent->second;
  }
  return true;
}

}  // namespace

bool HostMount::IsKernelInterface() const {
  static constexpr auto kTypes = std::to_array<std::string_view>(
      {"binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "debugfs", "devpts", "devtmpfs",
       "efivarfs", "fusectl", "nfsd", "proc", "pstore", "resctrl", "securityfs", "selinuxfs",
       "smackfs", "sysfs", "tracefs"});
  return std::ranges::binary_search(kTypes, type);
}

MountTable::MountTable(std::string_view mountinfo) {
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(mountinfo).split(lines, '\n', -1, /*KeepEmpty=*/false);
  std::vector<Entry> entries;
  for (const llvm::StringRef line : lines) {
    llvm::SmallVector<llvm::StringRef, 8> fields;
    line.split(fields, ' ', 5);
    CORDON_CHECK(fields.size() == 6, "each line of mountinfo has its fields");
    const llvm::StringRef type = fields[5].split(" - ").second.split(' ').first;
    entries.push_back({fields[0],
                       fields[1],
                       {fields[2].str(), Unescape(fields[3]), Unescape(fields[4]), type.str()}});
  }
  std::map<llvm::StringRef, const Entry*> by_id;
  std::multimap<llvm::StringRef, const Entry*> children;
  for (const Entry& entry : entries) {
    by_id.emplace(entry.id, &entry);
    children.emplace(entry.parent, &entry);
  }
  for (const Entry& entry : entries) {
    if (IsVisible(entry, by_id, children)) mounts_.push_back(entry.mount);
  }
}

llvm::Expected<MountTable> MountTable::Read() {
  CORDON_ASSIGN(const std::string text, ReadFile("/proc/self/mountinfo", kMaxMountinfoBytes));
  return MountTable(text);
}

const HostMount* MountTable::Holding(const std::string& path) const {
  const HostMount* holder = nullptr;
  for (const HostMount& mount : mounts_) {
    if (IsWithin(path, mount.point) &&
        (holder == nullptr || mount.point.size() > holder->point.size())) {
      holder = &mount;
    }
  }
  return holder;
}

std::vector<std::string> MountTable::Aliases(const std::string& path) const {
  std::vector<std::string> aliases = {path};
  const HostMount* const holder = Holding(path);
  if (holder == nullptr) return aliases;
  const std::string object = Rebase(path, holder->point, holder->root);
  for (const HostMount& mount : mounts_) {
    if (&mount == holder || mount.device != holder->device) continue;
    if (IsWithin(object, mount.root)) {
      std::string alias = Rebase(object, mount.root, mount.point);
      if (Holding(alias) == &mount) aliases.push_back(std::move(alias));
    } else if (IsWithin(mount.root, object)) {
      aliases.push_back(mount.point);
    }
  }
  return aliases;
}

}  // namespace cordon::enforcer
