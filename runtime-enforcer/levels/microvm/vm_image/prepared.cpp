#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"
#include "compiler/policy/kernel_abi.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kMaxManifestBytes = 1 << 20;
constexpr const char* kManifest = "/image.json";

struct Part {
  const char* name;
  VmFile PreparedImage::* file;
};
constexpr auto kParts = std::to_array<Part>({{"kernel", &PreparedImage::kernel},
                                             {"initrd", &PreparedImage::initrd},
                                             {"root", &PreparedImage::root}});

std::string Images(const std::string& folder) {
  return folder + "/v" + std::to_string(kFormatVersion);
}

llvm::Error Damaged(const std::string& path) {
  return MakeError("the prepared guest's " + Quoted(path) +
                   " is damaged; run `cordon vm prepare` to make it again");
}

}  // namespace

std::string VmFolder(const std::string& store) {
  const char* const named = std::getenv(kVmFolderVariable);
  if (named == nullptr || *named == '\0') return store + "/vm";
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::absolute(named, ignored);
  return ToOptional(RealPath(path)).value_or(path.string());
}

llvm::Expected<std::optional<PreparedImage>> ReadPrepared(const std::string& folder) {
  const std::string link = Images(folder) + "/current";
  if (!audit::Exists(link)) return std::nullopt;
  CORDON_ASSIGN(const std::string place, RealPath(link));
  if (!audit::Exists(place + kManifest)) return Damaged(place + kManifest);
  CORDON_ASSIGN(const std::string text, ReadFile(place + kManifest, kMaxManifestBytes));
  audit::LightJsonParser parser;
  const audit::LightJsonObject json = parser.Parse(text);
  if (json.Number("version") != kFormatVersion) return Damaged(place + kManifest);
  PreparedImage image{.kernel_release = json.Bytes("kernel_release"),
                      .kernel_version = json.Bytes("kernel_version"),
                      .time = json.Bytes("time"),
                      .source = {json.Bytes("kernel_package"), json.Bytes("kernel_file"),
                                 json.Bytes("kernel_modules")},
                      .source_digest = json.Bytes("kernel_file_sha256"),
                      .extra_packages = json.Strings("extra_packages"),
                      .modules = json.Strings("modules"),
                      .packages = json.StringMap("packages")};
  for (const auto& [name, member] : kParts) {
    const audit::LightJsonObject part = json.Object(name);
    if (!part && member == &PreparedImage::root) continue;
    VmFile& file = image.*member;
    file = {place + "/" + part.Bytes("path"), part.Bytes("sha256"),
            static_cast<uint64_t>(part.Number("size").value_or(-1))};
    std::error_code error;
    if (std::filesystem::file_size(file.path, error) != file.size || error)
      return Damaged(file.path);
  }
  return image;
}

llvm::Error CheckHostOfGuests() {
  if (kHostArch == Arch::kX86_64) return llvm::Error::success();
  return MakeError("a microVM needs an x86-64 host, and this one is " +
                   std::string(ArchName(kHostArch)) +
                   "; if level namespace is enough for the workload, write `isolation namespace` "
                   "in the policy");
}

llvm::Expected<PreparedImage> RequirePrepared(const std::string& folder) {
  CORDON_TRY(CheckHostOfGuests());
  CORDON_ASSIGN(std::optional<PreparedImage> image, ReadPrepared(folder));
  if (image) return std::move(*image);
  return MakeError("a microVM needs a guest kernel, and none is prepared in " + Quoted(folder) +
                   "; run `cordon vm prepare` once");
}

llvm::Expected<std::string> DigestOfFile(const std::string& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SysError("read", path);
  CORDON_ASSIGN(const Digest digest, Sha256OfFile(file.get(), path));
  return Hex(digest);
}

llvm::Error VerifyPrepared(const PreparedImage& image) {
  for (const Part& part : kParts) {
    const VmFile& file = image.*part.file;
    if (file.path.empty()) continue;
    CORDON_ASSIGN(const std::string digest, DigestOfFile(file.path));
    if (digest != file.digest) return Damaged(file.path);
  }
  return llvm::Error::success();
}

llvm::Error PublishPrepared(const std::string& folder, const std::string& staging,
                            const PreparedImage& image) {
  const std::string images = Images(folder);
  const std::string manifest = PreparedJson(image, PathForm::kLeaf);
  const std::string name = Sha256Hex(manifest).substr(0, 16);
  CORDON_TRY(ReplaceFile(staging + kManifest, manifest, 0644));
  CORDON_TRY(SealFile(staging + kManifest).takeError());
  CORDON_TRY(MakeDirectories(images, 0755));
  if (::rename(staging.c_str(), ChildOf(images, name).c_str()) != 0)
    return SysError("create", ChildOf(images, name));

  const std::string current = images + "/current";
  const std::string next = images + "/next";
  std::error_code ignored;
  const std::string previous = std::filesystem::read_symlink(current, ignored);
  CORDON_TRY(RemoveTree(next));
  if (::symlink(name.c_str(), next.c_str()) != 0 || ::rename(next.c_str(), current.c_str()) != 0)
    return SysError("create", current);
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(images));
  for (const FolderEntry& entry : entries) {
    if (audit::IsHex(entry.name) && entry.name != name && entry.name != previous)
      CORDON_TRY(RemoveTree(ChildOf(images, entry.name)));
  }
  return llvm::Error::success();
}

std::string PreparedJson(const PreparedImage& image, PathForm form) {
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject()
      .Number("version", kFormatVersion)
      .String("time", image.time)
      .String("kernel_release", image.kernel_release)
      .String("kernel_version", image.kernel_version);
  for (const auto& [name, member] : kParts) {
    const VmFile& file = image.*member;
    if (file.path.empty()) continue;
    json.BeginObject(name)
        .String("path", form == PathForm::kLeaf ? LeafOf(file.path) : file.path)
        .String("sha256", file.digest)
        .Number("size", static_cast<int64_t>(file.size))
        .EndObject();
  }
  json.String("kernel_package", image.source.package)
      .StringUnlessEmpty("kernel_file", image.source.file)
      .StringUnlessEmpty("kernel_modules", image.source.modules)
      .StringUnlessEmpty("kernel_file_sha256", image.source_digest)
      .Strings("extra_packages", image.extra_packages)
      .Strings("modules", image.modules)
      .StringMap("packages", image.packages)
      .EndObject();
  return text + "\n";
}

llvm::Expected<VmFile> SealFile(const std::string& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status;
  if (!file || ::fsync(file.get()) != 0 || ::fstat(file.get(), &status) != 0)
    return SysError("write", path);
  CORDON_ASSIGN(const Digest digest, Sha256OfFile(file.get(), path));
  return VmFile{path, Hex(digest), static_cast<uint64_t>(status.st_size)};
}

}  // namespace cordon::enforcer
