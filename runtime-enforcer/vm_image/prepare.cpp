#include "runtime-enforcer/vm_image/prepare.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Program.h>

#include "audit/journal/timestamp.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/launch/host_tree.h"
#include "runtime-enforcer/vm_image/apt.h"
#include "runtime-enforcer/vm_image/image_parts.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr int kFreshDays = 90;

// Debian's has few drivers and so boots fastest. The second is Ubuntu's.
constexpr std::array kKernelPackages = {"linux-image-cloud-amd64", "linux-image-virtual"};

using Versions = std::map<std::string, std::string>;

bool HasApt() { return static_cast<bool>(llvm::sys::findProgramByName("apt-get")); }

bool IsOld(const PreparedImage& image) {
  return image.time < audit::FormatTime(audit::Now() - std::chrono::days(kFreshDays));
}

std::vector<std::string> PackageNames(const PreparedImage& image) {
  std::vector<std::string> names;
  names.reserve(image.packages.size());
  for (const auto& package : image.packages) names.push_back(package.first);
  return names;
}

llvm::Expected<std::string> WhyStale(const PreparedImage& image, const Apt& apt) {
  for (const std::string& module : GuestModules()) {
    if (std::ranges::count(image.modules, module) == 0)
      return "it was prepared without the module " + module;
  }
  if (IsOld(image)) return "it is more than " + std::to_string(kFreshDays) + " days old";
  if (!HasApt()) return "";
  std::vector<std::string> names = PackageNames(image);
  CORDON_ASSIGN(Versions candidates, apt.Candidates(names));
  std::ranges::partition(names, [&](const auto& name) { return name == image.kernel_package; });
  for (const std::string& name : names) {
    const std::string& version = image.packages.at(name);
    if (candidates.contains(name) && IsNewerPackage(candidates[name], version))
      return Printable("it has " + name + " " + version + ", and " + candidates[name] + " is out");
  }
  return "";
}

class Preparation {
 public:
  Preparation(std::string work, PrepareRequest request, Progress progress)
      : work_(std::move(work)), request_(std::move(request)), progress_(progress), apt_(work_) {}

  // The folder of the new image, or "" if `existing` will do.
  llvm::Expected<std::string> Run(const std::optional<PreparedImage>& existing) {
    if (request_.update || (existing && IsOld(*existing))) CORDON_TRY(Update());
    if (existing && Suits(*existing) && !llvm::errorToBool(VerifyPrepared(*existing))) {
      CORDON_ASSIGN(const std::string reason, WhyStale(*existing, apt_));
      if (reason.empty()) return "";
      progress_("The image is stale: " + reason);
    }
    if (existing && !updated_) {
      CORDON_ASSIGN(const bool behind, ListsAreBehind(*existing));
      if (behind) CORDON_TRY(Update());
    }
    // A mirror drops superseded packages, so old lists are as useless as none.
    if (llvm::Error error = Download()) {
      if (updated_) return error;
      llvm::consumeError(std::move(error));
      CORDON_TRY(Update());
      CORDON_TRY(Download());
    }
    const std::string staging = work_ + "/image";
    CORDON_TRY(MakeDirectories(staging, 0755));
    CORDON_TRY(MakeKernel(staging));
    if (!request_.kernel_only) CORDON_TRY(MakeRoot(staging));
    image_.time = audit::FormatTime(audit::Now());
    return staging;
  }

  const PreparedImage& image() const { return image_; }

 private:
  bool Suits(const PreparedImage& image) const {
    return image.kernel_package == request_.kernel_package &&
           (request_.kernel_only ||
            (!image.root.path.empty() && image.extra_packages == request_.extra_packages));
  }

  // After an --update the host's lists may be the older, and would undo it.
  llvm::Expected<bool> ListsAreBehind(const PreparedImage& image) const {
    CORDON_ASSIGN(const Versions candidates, apt_.Candidates(PackageNames(image)));
    return std::ranges::any_of(candidates, [&](const auto& candidate) {
      return IsNewerPackage(image.packages.at(candidate.first), candidate.second);
    });
  }

  llvm::Error Update() {
    progress_("Fetching the package lists");
    updated_ = true;
    return apt_.Update();
  }

  llvm::Error Choose() {
    std::vector<std::string> kernels(kKernelPackages.begin(), kKernelPackages.end());
    if (!request_.kernel_package.empty()) kernels = {request_.kernel_package};
    std::vector<std::string> names = request_.extra_packages;
    names.insert(names.end(), kernels.begin(), kernels.end());
    CORDON_ASSIGN(const Versions known, apt_.Candidates(names));
    const auto absent = [](const std::string& name) {
      return MakeError("the distribution has no package " + Quoted(name));
    };
    const auto kernel =
        std::ranges::find_if(kernels, [&](const auto& name) { return known.contains(name); });
    if (kernel == kernels.end()) return absent(kernels.front());
    for (const std::string& name : request_.extra_packages) {
      if (!known.contains(name)) return absent(name);
    }
    image_.kernel_package = *kernel;
    return llvm::Error::success();
  }

  llvm::Error Download() {
    CORDON_TRY(Choose());
    CORDON_ASSIGN(const auto parts, apt_.KernelPackages(image_.kernel_package));
    progress_("Downloading " + llvm::join(parts, ", "));
    CORDON_ASSIGN(kernel_packages_, apt_.Download(parts, Apt::Dependencies::kLeaveOut));
    if (request_.kernel_only) return llvm::Error::success();
    std::vector<std::string> names = image_.extra_packages = request_.extra_packages;
    names.insert(names.end(), kBasePackages.begin(), kBasePackages.end());
    progress_("Downloading " + std::to_string(names.size()) +
              " packages for the root image, and what they depend on");
    CORDON_ASSIGN(root_packages_, apt_.Download(names, Apt::Dependencies::kInclude));
    return llvm::Error::success();
  }

  llvm::Error Extract(const std::vector<Package>& packages, const std::string& tree) {
    CORDON_TRY(BeginTree(tree));
    for (const Package& package : packages) {
      CORDON_TRY(ExtractPackage(package, tree));
      image_.packages[package.name] = package.version;
    }
    return llvm::Error::success();
  }

  llvm::Error MakeKernel(const std::string& staging) {
    progress_("Unpacking the kernel and its modules");
    const std::string tree = work_ + "/kernel";
    CORDON_TRY(Extract(kernel_packages_, tree));
    CORDON_ASSIGN(const std::string packed, FindKernelIn(tree, image_.kernel_package));
    CORDON_ASSIGN(const KernelName name,
                  UnpackKernel(packed, staging + "/vmlinux", LeafOf(packed)));
    CORDON_TRY(WriteInitrd(tree, staging + "/initrd.cpio"));
    image_.kernel_release = name.release;
    image_.kernel_version = name.version;
    image_.modules = GuestModules();
    CORDON_ASSIGN(image_.kernel, SealFile(staging + "/vmlinux"));
    CORDON_ASSIGN(image_.initrd, SealFile(staging + "/initrd.cpio"));
    return llvm::Error::success();
  }

  llvm::Error MakeRoot(const std::string& staging) {
    progress_("Unpacking " + std::to_string(root_packages_.size()) + " packages");
    const std::string tree = work_ + "/root";
    CORDON_TRY(Extract(root_packages_, tree));
    CORDON_TRY(FinishRootTree(tree));
    progress_("Writing the root image");
    CORDON_TRY(WriteDisk(tree, staging + "/root.ext4", /*free_bytes=*/0));
    CORDON_ASSIGN(image_.root, SealFile(staging + "/root.ext4"));
    return llvm::Error::success();
  }

  std::string work_;
  PrepareRequest request_;
  Progress progress_;
  Apt apt_;
  bool updated_ = false;
  std::vector<Package> kernel_packages_;
  std::vector<Package> root_packages_;
  PreparedImage image_;
};

llvm::Error CheckRequest(const PrepareRequest& request) {
#ifndef __x86_64__
  return MakeError("guests are for x86-64 only");
#endif
  std::vector<std::string> names = request.extra_packages;
  if (!request.kernel_package.empty()) names.push_back(request.kernel_package);
  for (const std::string& name : names) {
    if (!IsPackageName(name)) return MakeError(Quoted(name) + " is not a package's name");
  }
  if (request.kernel_only && !request.extra_packages.empty())
    return MakeError("--package adds to the root image, which --kernel-only leaves out");
  if (HasApt()) return llvm::Error::success();
  return MakeError(
      "preparing a guest needs apt; prepare one on Debian and copy the folder that "
      "CORDON_VM_DIR names, or name a kernel in the policy's `vm { }`");
}

llvm::Expected<UniqueFd> Lock(const std::string& folder, Progress progress) {
  const std::string path = folder + "/prepare.lock";
  if (auto lock = ToOptional(audit::OpenLocked(path, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB))) {
    return std::move(*lock);
  }
  if (::access(path.c_str(), W_OK) == 0) progress("Waiting for another `cordon vm prepare`");
  return audit::OpenLocked(path, O_RDWR | O_CREAT, LOCK_EX);
}

}  // namespace

llvm::Expected<std::string> WhyStale(const PreparedImage& image) {
  return WhyStale(image, Apt(""));
}

llvm::Expected<PreparedImage> PrepareImage(const std::string& named_folder, PrepareRequest request,
                                           Progress progress) {
  CORDON_TRY(CheckRequest(request));
  ::umask(022);  // The guest's users, and the host's in a shared folder, must be able to read.
  CORDON_TRY(MakeDirectories(named_folder, 0755));
  CORDON_ASSIGN(const std::string folder, RealPath(named_folder));
  CORDON_ASSIGN(const UniqueFd lock, Lock(folder, progress));

  const std::optional<PreparedImage> existing =
      ToOptional(ReadPrepared(folder)).value_or(std::nullopt);
  std::ranges::sort(request.extra_packages);
  if (existing) {
    if (request.kernel_package.empty()) request.kernel_package = existing->kernel_package;
    if (request.extra_packages.empty()) request.extra_packages = existing->extra_packages;
    if (!existing->root.path.empty()) request.kernel_only = false;
  }

  const std::string work = folder + "/prepare.partial";
  CORDON_TRY(RemoveTree(work));
  CORDON_TRY(MakeDirectories(work, 0700));
  Preparation preparation(work, std::move(request), progress);
  llvm::Expected<std::string> staging = preparation.Run(existing);
  llvm::Error error = staging.takeError();
  if (!error && staging->empty()) progress("The image is up to date");
  if (!error && !staging->empty()) error = PublishPrepared(folder, *staging, preparation.image());
  CORDON_TRY(llvm::joinErrors(std::move(error), RemoveTree(work)));
  return RequirePrepared(folder);
}

}  // namespace cordon::enforcer
