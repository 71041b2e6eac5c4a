#include "runtime-enforcer/services/image/root_service.h"

#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>

#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/services/image/blob.h"
#include "runtime-enforcer/services/image/layer.h"
#include "runtime-enforcer/services/image/layout.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

llvm::Error Unpack(const std::string& layout, const std::string& digest, const std::string& work) {
  // First, because the JSON parser may be a library that is loaded at its first use.
  CORDON_ASSIGN(const std::vector<std::string> layers, image::FindLayers(layout, digest));
  // Landlock ABI 1 refuses a link between two folders.
  if (const int abi = LandlockAbi(); abi >= 2) {
    const std::vector<MountStep> reach = {{.target = layout, .noexec = true},
                                          {.target = work, .writable = true, .noexec = true}};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !ApplyLandlock(reach, abi))
      return SysError("confine the unpacking of", layout);
  }
  ::umask(0);
  const std::string root = work + "/root";
  CORDON_TRY(MakeDirectories(root, 0755));
  image::LayerExtractor extractor(OpenStrictly(AT_FDCWD, root.c_str(), O_PATH));
  for (const std::string& layer : layers) {
    CORDON_ASSIGN(const UniqueFd tar, image::CopyBlob(layout, layer, work));
    if (llvm::Error error = extractor.AddLayer(tar.get()))
      return MakeError("layer " + layer + ": " + llvm::toString(std::move(error)));
  }
  // The cache is never checked again, so a crash must not leave a name without its content.
  const UniqueFd folder = OpenStrictly(AT_FDCWD, root.c_str(), O_RDONLY);
  return folder && ::syncfs(folder.get()) == 0 ? llvm::Error::success() : SysError("write", root);
}

llvm::Expected<std::string> CachedImage(const std::string& layout, const std::string& digest,
                                        const std::string& store) {
  // Even with a cache, a digest alone must not grant an image that some other policy named.
  CORDON_ASSIGN(const std::string blob, image::BlobPath(layout, digest));
  if (!audit::Exists(blob))
    return MakeError(Quoted(layout) + " has no image " + digest + image::DescribeImages(layout));
  CORDON_TRY(image::ReadSmallBlob(layout, digest).takeError());

  // The folder's name has the version of how images are unpacked.
  const std::string images = store + "/images/v1";
  const std::string cached = images + "/" + LeafOf(blob) + "-" + std::string(image::kArchitecture);
  if (audit::Exists(cached)) return cached;
  CORDON_TRY(MakeDirectories(images, audit::kFolderMode));
  CORDON_ASSIGN(const UniqueFd lock,
                audit::OpenLocked(cached + ".lock", O_RDWR | O_CREAT, LOCK_EX));
  if (audit::Exists(cached)) return cached;
  const std::string work = cached + ".partial";
  CORDON_TRY(RemoveTree(work));
  CORDON_TRY(MakeDirectories(work, audit::kFolderMode));
  // Unpack in a child process, which can reach only the layout and `work`, and which Ctrl-C ends.
  llvm::Error error =
      RunInChild([&] { return Unpack(layout, digest, work); }, {.death_signal = SIGKILL});
  if (!error && ::rename((work + "/root").c_str(), cached.c_str()) != 0)
    error = SysError("create", cached);
  CORDON_TRY(llvm::joinErrors(std::move(error), RemoveTree(work)));
  return cached;
}

llvm::Expected<std::string> FindRoot(const Root& root, const std::string& store) {
  CORDON_ASSIGN(const Host host, Host::Current());
  CORDON_ASSIGN(const std::string path, host.Expand(root.path));
  CORDON_ASSIGN(const std::string real, RealPath(path));
  if (IsWithin(real, store))
    return MakeError(Quoted(path) + " is in Cordon's store, which no workload may see");
  if (!OpenStrictly(AT_FDCWD, real.c_str(), O_PATH | O_DIRECTORY))
    return MakeError("`root` takes a folder, and " + Quoted(path) + " is not one; unpack it first");
  if (!image::IsLayout(real)) {
    if (root.digest.empty()) return path;
    return MakeError(Quoted(path) +
                     " has no file 'oci-layout', and only an OCI image layout has a "
                     "`digest`");
  }
  if (!root.digest.empty()) return CachedImage(real, root.digest, store);
  return MakeError(Quoted(path) + " is an OCI image layout, so `root` needs a `digest`" +
                   image::DescribeImages(real));
}

class RootService : public Service {
 public:
  explicit RootService(const Setting<Root>& root) : root_(root) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    llvm::Expected<std::string> folder = FindRoot(root_.value, job.store);
    if (!folder) return At(root_.origin, folder.takeError());
    setup.sources.root = {*folder, root_.origin};
    const std::string& digest = root_.value.digest;
    setup.start.root_image_digest = digest.substr(digest.find(':') + 1);
    return llvm::Error::success();
  }

 private:
  const Setting<Root>& root_;
};

}  // namespace

void AddRootServices(const Job& job, Services& services) {
  if (job.policy.root) services.push_back(std::make_unique<RootService>(*job.policy.root));
}

}  // namespace cordon::enforcer
