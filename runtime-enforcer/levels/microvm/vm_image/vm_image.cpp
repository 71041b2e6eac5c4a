#include "runtime-enforcer/levels/microvm/vm_image/vm_image.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/levels/microvm/vm_image/kernel_file.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr off_t kMaxPinnedBytes = off_t{64} << 30;
constexpr size_t kMaxNoteBytes = 4096;

enum class Role { kKernel, kOther };

struct Pinned {
  VmFile file;
  KernelName kernel;
};

// Differs after any change to the file, because nobody can set a ctime.
std::string StampOf(const struct stat& status) {
  return std::to_string(status.st_dev) + " " + std::to_string(status.st_ino) + " " +
         std::to_string(status.st_size) + " " + std::to_string(status.st_ctim.tv_sec) + " " +
         std::to_string(status.st_ctim.tv_nsec);
}

// The record names the kernel by its digest. Reading it takes long, so that is done once for each
// state of the files.
llvm::Error VerifyBootFiles(PreparedImage image) {
  image.root = {};
  std::string state;
  for (const VmFile* const file : {&image.kernel, &image.initrd}) {
    struct stat status;
    if (::stat(file->path.c_str(), &status) != 0) return SysError("read", file->path);
    state += file->digest + " " + StampOf(status) + "\n";
  }
  const CacheEntry verified("guest", state);
  if (verified.Read()) return llvm::Error::success();
  CORDON_TRY(VerifyPrepared(image));
  verified.Write("intact");
  return llvm::Error::success();
}

bool Recall(const std::string& stamp, Pinned& pinned) {
  const auto text = ToOptional(ReadFile(pinned.file.path + ".json", kMaxNoteBytes));
  if (!text || !audit::Exists(pinned.file.path)) return false;
  audit::LightJsonParser parser;
  const audit::LightJsonObject note = parser.Parse(*text);
  pinned.kernel = {note.Bytes("release"), note.Bytes("version")};
  return note.Text("original") == stamp;
}

llvm::Error Remember(const std::string& stamp, const Pinned& pinned) {
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject().String("original", stamp).String("release", pinned.kernel.release);
  json.String("version", pinned.kernel.version).EndObject();
  return ReplaceFile(pinned.file.path + ".json", text, audit::kFileMode);
}

llvm::Error CopyChecked(const std::string& original, const std::string& copy, Role role,
                        Pinned& pinned) {
  std::error_code error;
  if (!std::filesystem::copy_file(original, copy, error))
    return SysError("copy into the store", original, error.value());
  if (::chmod(copy.c_str(), 0644) != 0) return SysError("change the mode of", copy);
  CORDON_ASSIGN(const VmFile found, SealFile(copy));
  if (found.digest != pinned.file.digest) {
    return MakeError(Quoted(original) + " has the digest sha256:" + found.digest +
                     ", not the one that the policy pins; restore the file, or pin that digest");
  }
  if (role == Role::kKernel) {
    CORDON_ASSIGN(pinned.kernel, UnpackKernel(copy, copy, original));
    CORDON_TRY(SealFile(copy).takeError());
  }
  if (::rename(copy.c_str(), pinned.file.path.c_str()) != 0)
    return SysError("create", pinned.file.path);
  return llvm::Error::success();
}

llvm::Expected<Pinned> Pin(const PinnedFile& wanted, Role role, const std::string& store,
                           const std::string& folder) {
  CORDON_ASSIGN(const Host host, Host::Current());
  CORDON_ASSIGN(const std::string path, host.Expand(wanted.path));
  CORDON_ASSIGN(const std::string real, RealPath(path));
  if (IsWithin(real, store) && !IsWithin(real, store + "/vm"))
    return MakeError(Quoted(path) + " is in Cordon's store, which no guest may see");
  struct stat status;
  if (::stat(real.c_str(), &status) != 0) return SysError("read", path);
  if (!S_ISREG(status.st_mode)) return MakeError(Quoted(path) + " is not a regular file");
  if (status.st_size > kMaxPinnedBytes) return MakeError(Quoted(path) + " is larger than 64 GiB");
  const std::string digest = wanted.digest.substr(wanted.digest.find(':') + 1);
  if (!audit::IsHex(digest)) return MakeError(Quoted(wanted.digest) + " is no digest");

  Pinned pinned{{folder + "/" + digest + (role == Role::kKernel ? ".vmlinux" : ""), digest}};
  const std::string stamp = StampOf(status);
  if (Recall(stamp, pinned)) return pinned;
  CORDON_TRY(MakeDirectories(folder, audit::kFolderMode));
  CORDON_ASSIGN(const UniqueFd lock,
                audit::OpenLocked(folder + "/lock", O_RDWR | O_CREAT, LOCK_EX));
  if (Recall(stamp, pinned)) return pinned;
  const std::string partial = folder + "/partial";
  CORDON_TRY(RemoveTree(partial));
  llvm::Error error = CopyChecked(real, partial, role, pinned);
  CORDON_TRY(llvm::joinErrors(std::move(error), RemoveTree(partial)));
  CORDON_TRY(Remember(stamp, pinned));
  return pinned;
}

llvm::Expected<Pinned> Pin(const Setting<PinnedFile>& rule, Role role, const std::string& store,
                           const std::string& folder) {
  llvm::Expected<Pinned> pinned = Pin(rule.value, role, store, folder);
  if (!pinned) return At(rule.origin, pinned.takeError());
  return pinned;
}

}  // namespace

llvm::Expected<VmImage> FindVmImage(const VmSettings& vm, const std::string& store,
                                    std::string copies) {
  if (copies.empty()) copies = store + "/vm/pinned-v1";
  VmImage image;
  if (vm.kernel) {
    CORDON_ASSIGN(const Pinned pinned, Pin(*vm.kernel, Role::kKernel, store, copies));
    image = {pinned.file, {}, {}, pinned.kernel.release, pinned.kernel.version};
  } else {
    CORDON_ASSIGN(const PreparedImage prepared, RequirePrepared(VmFolder(store)));
    CORDON_TRY(VerifyBootFiles(prepared));
    image = {
        prepared.kernel, prepared.initrd, {}, prepared.kernel_release, prepared.kernel_version};
  }
  if (vm.initrd) {
    CORDON_ASSIGN(const Pinned pinned, Pin(*vm.initrd, Role::kOther, store, copies));
    image.initrd = pinned.file;
  }
  if (vm.image) {
    CORDON_ASSIGN(const Pinned pinned, Pin(*vm.image, Role::kOther, store, copies));
    image.root = pinned.file;
  }
  return image;
}

}  // namespace cordon::enforcer
