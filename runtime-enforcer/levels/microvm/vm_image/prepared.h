// The cache that `cordon vm prepare` fills. Each image is a folder that never changes, and the link
// `current` is replaced to choose one, so a reader needs no lock.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

inline constexpr const char* kVmFolderVariable = "CORDON_VM_DIR";

struct VmFile {
  std::string path;    // Empty if there is no such file.
  std::string digest;  // SHA-256, in hex.
  uint64_t size = 0;
};

inline constexpr std::string_view kHostKernel = "host";
inline constexpr std::string_view kNoModules = "none";

// Where a kernel is taken from, as it was asked for: a package, or else a file.
struct KernelSource {
  std::string package;
  std::string file;  // An absolute path, or kHostKernel.
  // The modules for `file`: an absolute path, kNoModules, or empty for the host's.
  std::string modules;

  bool operator==(const KernelSource&) const = default;
};

struct PreparedImage {
  VmFile kernel;
  VmFile initrd;
  VmFile root;  // None after --kernel-only.
  std::string kernel_release;
  std::string kernel_version;
  std::string time;  // When it was made.
  KernelSource source;
  std::string source_digest;  // The source file's digest, if the kernel came from a file.
  std::vector<std::string> extra_packages;      // As asked for, for the root image.
  std::vector<std::string> modules;             // As asked for, without their dependencies.
  std::map<std::string, std::string> packages;  // The version of each package in the image.
};

// $CORDON_VM_DIR, else a folder in the store.
std::string VmFolder(const std::string& store);

// Guests are x86-64 machines. On another host this is an error that says what to use instead.
llvm::Error CheckHostOfGuests();

// Returns nothing if no image was prepared. It checks only the sizes of the files.
llvm::Expected<std::optional<PreparedImage>> ReadPrepared(const std::string& folder);

// Like ReadPrepared, but a missing image is an error that names the command to run.
llvm::Expected<PreparedImage> RequirePrepared(const std::string& folder);

// SHA-256, in hex.
llvm::Expected<std::string> DigestOfFile(const std::string& path);

// Reads each file in full.
llvm::Error VerifyPrepared(const PreparedImage& image);

// Makes `staging`, which is in `folder` and holds the image's files, the current image. The
// previous image stays, since a run may have just found it. Older ones are removed. The caller
// holds the lock.
llvm::Error PublishPrepared(const std::string& folder, const std::string& staging,
                            const PreparedImage& image);

// As the cache stores it, or with whole paths for a user.
enum class PathForm { kLeaf, kWhole };
std::string PreparedJson(const PreparedImage& image, PathForm form);

// Waits until the file is on the disk, and takes its digest.
llvm::Expected<VmFile> SealFile(const std::string& path);

}  // namespace cordon::enforcer
