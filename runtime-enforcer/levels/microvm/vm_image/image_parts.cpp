#include "runtime-enforcer/levels/microvm/vm_image/image_parts.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include "runtime-enforcer/levels/microvm/vm_image/apt.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxModuleBytes = 64 << 20;
constexpr uint64_t kBlockBytes = 4096;
constexpr uint64_t kInodeBytes = 256;
constexpr uint64_t kFreeBytesForEachFile = 16 << 10;
constexpr uint64_t kSpareBytes = 4 << 20;
constexpr uint64_t kSpareFiles = 64;

// The kernel does not tell `-` from `_` in a module's name.
std::string ModuleName(llvm::StringRef path) {
  std::string name = path.substr(path.rfind('/') + 1).split(".ko").first.str();
  std::ranges::replace(name, '-', '_');
  return name;
}

// It does not follow links.
llvm::Error Walk(const std::string& tree, llvm::function_ref<void(const fs::path&)> visit) {
  std::error_code error;
  fs::path last = tree;
  for (fs::recursive_directory_iterator at(tree, error), end; !error && at != end;
       at.increment(error)) {
    last = at->path();
    visit(last);
  }
  return error ? SysError("read", last.string(), error.value()) : llvm::Error::success();
}

// The value of a field in the module's .modinfo section. Empty if there is none.
llvm::StringRef ModuleField(llvm::StringRef module, const std::string& name) {
  return module.split('\0' + name + '=').second.split('\0').first;
}

class ModuleSet {
 public:
  explicit ModuleSet(std::string release) : release_(std::move(release)) {}

  llvm::Error Scan(const std::string& tree) {
    std::string list;
    CORDON_TRY(Walk(tree, [&](const fs::path& path) {
      const std::string leaf = path.filename();
      if (leaf == "modules.builtin") list = path;
      if (leaf.ends_with(".ko") || path.stem().extension() == ".ko")
        files_[ModuleName(leaf)] = path;
    }));
    if (list.empty()) return llvm::Error::success();
    CORDON_ASSIGN(const std::string text, ReadFile(list, kMaxModuleBytes));
    for (const llvm::StringRef line : llvm::split(text, '\n')) done_.insert(ModuleName(line));
    return llvm::Error::success();
  }

  llvm::Error Add(const std::string& name) {
    if (!done_.insert(name).second) return llvm::Error::success();
    if (!files_.contains(name)) {
      return MakeError("this kernel has no " + Quoted(name) +
                       ", which a guest needs; choose another with --kernel");
    }
    CORDON_ASSIGN(const std::string packed, ReadFile(files_[name], kMaxModuleBytes));
    CORDON_ASSIGN(const std::string module, Decompress(packed, LeafOf(files_[name])));
    const llvm::StringRef built_for = ModuleField(module, "vermagic").split(' ').first;
    if (!built_for.empty() && built_for != release_) {
      return MakeError(Quoted(files_[name]) + " is for the kernel " + Quoted(built_for) + ", not " +
                       Quoted(release_) + "; name the right folder with --modules");
    }
    chosen_[name] = module;
    for (const llvm::StringRef needed : llvm::split(ModuleField(module, "depends"), ',')) {
      if (!needed.empty()) CORDON_TRY(Add(ModuleName(needed)));
    }
    return llvm::Error::success();
  }

  llvm::Error AddGuestModules() {
    for (const std::string& name : GuestModules()) {
      // These are optional: without one, only an image in that format fails to mount.
      const bool dispensable = name == "erofs" || name == "squashfs";
      if (!dispensable || files_.contains(name)) CORDON_TRY(Add(name));
    }
    // Before Linux 6.14, ext4 needs it without saying so in `depends`.
    return files_.contains("crc32c_generic") ? Add("crc32c_generic") : llvm::Error::success();
  }

  const std::map<std::string, std::string>& chosen() const { return chosen_; }

 private:
  std::string release_;
  std::map<std::string, std::string> chosen_;  // Module contents, by name.
  std::map<std::string, std::string> files_;   // Module paths, by name.
  std::set<std::string> done_;                 // Modules that are already added, or built in.
};

bool Append(archive* writer, const std::string& name, mode_t mode, std::string_view bytes) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(::archive_entry_new(),
                                                                       ::archive_entry_free);
  ::archive_entry_set_pathname(entry.get(), name.c_str());
  ::archive_entry_set_mode(entry.get(), mode);
  ::archive_entry_set_nlink(entry.get(), 1);
  ::archive_entry_set_size(entry.get(), std::ssize(bytes));
  return ::archive_write_header(writer, entry.get()) == ARCHIVE_OK &&
         ::archive_write_data(writer, bytes.data(), bytes.size()) == std::ssize(bytes);
}

llvm::Error Link(const std::string& text, const std::string& path) {
  if (::symlink(text.c_str(), path.c_str()) == 0 || errno == EEXIST) return llvm::Error::success();
  return SysError("create", path);
}

}  // namespace

std::vector<std::string> GuestModules() {
  return {"virtio_mmio", "virtio_console", "virtio_blk", "virtio_net", "vmw_vsock_virtio_transport",
          "fuse",        "overlay",        "ext4",       "erofs",      "squashfs"};
}

llvm::Error BeginTree(const std::string& tree) {
  for (const std::string name : {"bin", "lib", "lib64", "sbin"}) {
    CORDON_TRY(MakeDirectories(ChildOf(tree + "/usr", name), 0755));
    CORDON_TRY(Link("usr/" + name, ChildOf(tree, name)));
  }
  return llvm::Error::success();
}

llvm::Expected<std::string> FindKernelIn(const std::string& tree, const std::string& package) {
  std::string kernel;
  CORDON_TRY(Walk(tree, [&](const fs::path& path) {
    std::error_code ignored;
    if (path.filename().string().starts_with("vmlinuz") &&
        fs::is_regular_file(fs::symlink_status(path, ignored))) {
      kernel = path;
    }
  }));
  if (kernel.empty()) return MakeError("the package " + Quoted(package) + " holds no kernel");
  return kernel;
}

llvm::Error WriteInitrd(const std::string& tree, const std::string& release,
                        const std::string& initrd) {
  ModuleSet modules(release);
  if (!tree.empty()) {
    CORDON_TRY(modules.Scan(tree));
    CORDON_TRY(modules.AddGuestModules());
  }
  const std::unique_ptr<archive, int (*)(archive*)> writer(::archive_write_new(),
                                                           ::archive_write_free);
  bool fine = ::archive_write_set_format_cpio_newc(writer.get()) == ARCHIVE_OK &&
              ::archive_write_open_filename(writer.get(), initrd.c_str()) == ARCHIVE_OK &&
              Append(writer.get(), "modules", S_IFDIR | 0755, "");
  for (const auto& [name, bytes] : modules.chosen())
    fine = fine && Append(writer.get(), "modules/" + name + ".ko", S_IFREG | 0644, bytes);
  if (fine && ::archive_write_close(writer.get()) == ARCHIVE_OK) return llvm::Error::success();
  return SysError("write", initrd, ::archive_errno(writer.get()));
}

llvm::Error FinishRootTree(const std::string& tree) {
  for (const char* const unread : {"doc", "info", "locale", "man"})
    CORDON_TRY(RemoveTree(tree + "/usr/share/" + unread));
  for (const char* const folder : {"/dev", "/etc", "/proc", "/sys", "/tmp"})
    CORDON_TRY(MakeDirectories(tree + folder, 0755));
  constexpr std::array<std::pair<const char*, const char*>, 3> kTemplates = {{
      {"/usr/share/base-passwd/passwd.master", "/etc/passwd"},
      {"/usr/share/base-passwd/group.master", "/etc/group"},
      {"/usr/share/libc-bin/nsswitch.conf", "/etc/nsswitch.conf"},
  }};
  for (const auto& [from, to] : kTemplates) {
    if (::link((tree + from).c_str(), (tree + to).c_str()) != 0 && errno != ENOENT &&
        errno != EEXIST)
      return SysError("create", tree + to);
  }
  // What update-alternatives would choose.
  constexpr std::array<std::pair<const char*, const char*>, 4> kAlternatives = {
      {{"awk", "mawk"}, {"cc", "gcc"}, {"c++", "g++"}, {"which", "which.debianutils"}}};
  const std::string programs = tree + "/usr/bin/";
  for (const auto& [name, program] : kAlternatives) {
    if (::access((programs + program).c_str(), F_OK) == 0)
      CORDON_TRY(Link(program, programs + name));
  }
  return llvm::Error::success();
}

llvm::Error WriteDisk(const std::string& tree, const std::string& disk, uint64_t free_bytes) {
  uint64_t files = kSpareFiles + free_bytes / kFreeBytesForEachFile;
  uint64_t bytes = 0;
  CORDON_TRY(Walk(tree, [&](const fs::path& path) {
    struct stat status{};
    ::lstat(path.c_str(), &status);
    bytes += llvm::alignTo(status.st_size, kBlockBytes);
    ++files;
  }));
  const uint64_t total = bytes + bytes / 32 + files * kInodeBytes + kSpareBytes + free_bytes;
  // An image that a guest may fill has no use for root's reserve, a journal or room to grow.
  // Checksums would need one more module.
  return RunTool({"mke2fs",
                  "-q",
                  "-F",
                  "-t",
                  "ext4",
                  "-O",
                  "^has_journal,^resize_inode,^metadata_csum",
                  "-m",
                  "0",
                  "-b",
                  std::to_string(kBlockBytes),
                  "-I",
                  std::to_string(kInodeBytes),
                  "-N",
                  std::to_string(files),
                  "-d",
                  tree,
                  "--",
                  disk,
                  std::to_string(total / kBlockBytes)})
      .takeError();
}

}  // namespace cordon::enforcer
