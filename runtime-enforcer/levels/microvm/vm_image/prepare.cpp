#include "runtime-enforcer/levels/microvm/vm_image/prepare.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/timestamp.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/levels/microvm/vm_image/apt.h"
#include "runtime-enforcer/levels/microvm/vm_image/host_kernel.h"
#include "runtime-enforcer/levels/microvm/vm_image/image_parts.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr int kFreshDays = 90;

// Debian's cloud kernel has few drivers and so boots fastest. The second is Ubuntu's.
constexpr std::array kKernelPackages = {"linux-image-cloud-amd64", "linux-image-virtual"};

using Versions = std::map<std::string, std::string>;

bool HasApt() { return FindTool("apt-get").has_value(); }

bool IsOld(const PreparedImage& image) {
  return image.time < audit::FormatTime(audit::Now() - std::chrono::days(kFreshDays));
}

std::vector<std::string> PackageNames(const PreparedImage& image) {
  std::vector<std::string> names;
  names.reserve(image.packages.size());
  for (const auto& package : image.packages) names.push_back(package.first);
  return names;
}

llvm::Expected<std::string> KernelFileOf(const KernelSource& source) {
  if (source.file == kHostKernel) return FindHostKernel("", RunningRelease());
  std::error_code error;
  if (std::filesystem::is_regular_file(source.file, error)) return source.file;
  return MakeError(Quoted(source.file) + " is not a regular file; name the kernel with --kernel");
}

// A file that no longer exists, such as a copy that root made, counts as unchanged.
bool KernelFileChanged(const PreparedImage& image) {
  if (image.source.file.empty()) return false;
  const auto path = ToOptional(KernelFileOf(image.source));
  const auto digest = path ? ToOptional(DigestOfFile(*path)) : std::nullopt;
  return digest && *digest != image.source_digest;
}

llvm::Expected<std::string> WhyStale(const PreparedImage& image, const Apt& apt) {
  for (const std::string& module : GuestModules()) {
    if (std::ranges::count(image.modules, module) == 0)
      return "it was prepared without the module " + module;
  }
  if (IsOld(image)) return "it is more than " + std::to_string(kFreshDays) + " days old";
  if (KernelFileChanged(image)) return "the kernel that it was made from has changed";
  if (!HasApt() || image.packages.empty()) return "";
  std::vector<std::string> names = PackageNames(image);
  CORDON_ASSIGN(Versions candidates, apt.Candidates(names));
  std::ranges::partition(names, [&](const auto& name) { return name == image.source.package; });
  for (const std::string& name : names) {
    const std::string& version = image.packages.at(name);
    if (candidates.contains(name) && IsNewerPackage(candidates[name], version))
      return Printable("it has " + name + " " + version + ", and " + candidates[name] + " is out");
  }
  return "";
}

class Preparation {
 public:
  Preparation(std::string work, PrepareRequest request, KernelSource source, Progress progress)
      : work_(std::move(work)),
        request_(std::move(request)),
        source_(std::move(source)),
        progress_(progress),
        apt_(work_),
        image_{.source = source_} {}

  // The folder of the new image, or "" if `existing` will do.
  llvm::Expected<std::string> Run(const std::optional<PreparedImage>& existing) {
    const bool needs_packages = source_.file.empty() || !request_.kernel_only;
    if (needs_packages && HasApt() && (request_.update || (existing && IsOld(*existing))))
      CORDON_TRY(Update());
    if (existing && Suits(*existing) && !llvm::errorToBool(VerifyPrepared(*existing))) {
      CORDON_ASSIGN(const std::string reason, WhyStale(*existing, apt_));
      if (reason.empty()) return "";
      progress_("The image is stale: " + reason);
    }
    if (needs_packages) CORDON_TRY(Fetch(existing));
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
    return image.source == source_ &&
           (request_.kernel_only ||
            (!image.root.path.empty() && image.extra_packages == request_.extra_packages));
  }

  llvm::Error Fetch(const std::optional<PreparedImage>& existing) {
    if (!HasApt()) {
      return MakeError(std::string("this host has no apt, which is needed to fetch ") +
                       (request_.kernel_only ? "a kernel's package; give --kernel a file, or `host`"
                                             : "the packages of a root image; prepare it on Debian "
                                               "and copy it here, or set CORDON_VM_DIR to an "
                                               "empty folder for a kernel alone"));
    }
    if (existing && !updated_) {
      CORDON_ASSIGN(const bool behind, ListsAreBehind(*existing));
      if (behind) CORDON_TRY(Update());
    }
    // A mirror drops superseded packages, so old lists are as useless as none.
    llvm::Error error = Download();
    if (!error || updated_) return error;
    llvm::consumeError(std::move(error));
    CORDON_TRY(Update());
    return Download();
  }

  // After an --update, the host's lists may be older than the image, and using them would undo the
  // update.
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
    if (!source_.package.empty()) kernels = {source_.package};
    std::vector<std::string> names = request_.extra_packages;
    names.insert(names.end(), kernels.begin(), kernels.end());
    CORDON_ASSIGN(const Versions known, apt_.Candidates(names));
    const auto absent = [](const std::string& name) {
      return "the distribution has no package " + Quoted(name);
    };
    for (const std::string& name : request_.extra_packages) {
      if (!known.contains(name)) return MakeError(absent(name));
    }
    if (!source_.file.empty()) return llvm::Error::success();
    const auto kernel =
        std::ranges::find_if(kernels, [&](const auto& name) { return known.contains(name); });
    if (kernel == kernels.end())
      return MakeError(absent(kernels.front()) + "; --kernel also takes ./FILE, or `host`");
    image_.source.package = *kernel;
    return llvm::Error::success();
  }

  llvm::Error Download() {
    CORDON_TRY(Choose());
    if (source_.file.empty()) {
      CORDON_ASSIGN(const auto parts, apt_.KernelPackages(image_.source.package));
      progress_("Downloading " + llvm::join(parts, ", "));
      CORDON_ASSIGN(kernel_packages_, apt_.Download(parts, Apt::Dependencies::kLeaveOut));
    }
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

  llvm::Expected<KernelName> UnpackPackages(const std::string& staging) {
    progress_("Unpacking the kernel and its modules");
    const std::string tree = work_ + "/kernel";
    CORDON_TRY(Extract(kernel_packages_, tree));
    CORDON_ASSIGN(const std::string packed, FindKernelIn(tree, image_.source.package));
    CORDON_ASSIGN(KernelName name, UnpackKernel(packed, staging + "/vmlinux", LeafOf(packed)));
    CORDON_TRY(WriteInitrd(tree, name.release, staging + "/initrd.cpio"));
    return name;
  }

  llvm::Expected<KernelName> UnpackFile(const std::string& staging) {
    CORDON_ASSIGN(const std::string packed, KernelFileOf(source_));
    progress_("Unpacking " + Printable(packed) + " and its modules");
    CORDON_ASSIGN(image_.source_digest, DigestOfFile(packed));
    CORDON_ASSIGN(KernelName name, UnpackKernel(packed, staging + "/vmlinux", packed));
    std::string modules = source_.modules == kNoModules ? "" : source_.modules;
    if (source_.modules.empty()) {
      CORDON_ASSIGN(modules, FindHostModules("", name.release));
    }
    CORDON_TRY(WriteInitrd(modules, name.release, staging + "/initrd.cpio"));
    return name;
  }

  llvm::Error MakeKernel(const std::string& staging) {
    CORDON_ASSIGN(const KernelName name,
                  source_.file.empty() ? UnpackPackages(staging) : UnpackFile(staging));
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
  KernelSource source_;
  Progress progress_;
  Apt apt_;
  bool updated_ = false;
  std::vector<Package> kernel_packages_;
  std::vector<Package> root_packages_;
  PreparedImage image_;
};

llvm::Error CheckRequest(const PrepareRequest& request) {
  CORDON_TRY(CheckHostOfGuests());
  for (const std::string& name : request.extra_packages) {
    if (!IsPackageName(name)) return MakeError(Quoted(name) + " is not a package's name");
  }
  if (request.kernel_only && !request.extra_packages.empty())
    return MakeError("--package adds to the root image, which --kernel-only leaves out");
  return llvm::Error::success();
}

// Empty if the request names no kernel.
llvm::Expected<KernelSource> NamedSource(const PrepareRequest& request) {
  KernelSource source{.modules = request.modules};
  if (request.kernel == kHostKernel) {
    source.file = kHostKernel;
  } else if (request.kernel.find('/') != std::string::npos) {
    // A link, such as /boot/vmlinuz, is followed anew each time.
    std::error_code ignored;
    source.file = std::filesystem::absolute(request.kernel, ignored);
    CORDON_TRY(KernelFileOf(source).takeError());
  } else if (request.kernel.empty() || IsPackageName(request.kernel)) {
    source.package = request.kernel;
  } else {
    return MakeError(Quoted(request.kernel) + " is not a package's name; write a file as ./FILE");
  }
  if (source.modules.empty()) return source;
  if (source.file.empty()) return MakeError("--modules goes with a --kernel that is a file");
  if (source.modules != kNoModules) {
    CORDON_ASSIGN(source.modules, RealPath(source.modules));
  }
  return source;
}

// Fills in what the request leaves out, from the existing image or else from this host.
void Complete(PrepareRequest& request, KernelSource& source,
              const std::optional<PreparedImage>& existing, Progress progress) {
  std::ranges::sort(request.extra_packages);
  if (existing) {
    if (request.kernel.empty()) source = existing->source;
    if (request.extra_packages.empty()) request.extra_packages = existing->extra_packages;
  }
  if (existing && !existing->root.path.empty()) {
    request.kernel_only = false;
  } else if (!HasApt() && !request.kernel_only && request.extra_packages.empty()) {
    progress("This host has no apt, so there will be no root image; `cordon run` needs none");
    request.kernel_only = true;
  }
  if (!HasApt() && source == KernelSource{}) {
    progress("Taking this host's own kernel; --kernel ./FILE names another");
    source.file = kHostKernel;
  }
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
  CORDON_ASSIGN(KernelSource source, NamedSource(request));
  ::umask(022);  // The guest's users, and the host's in a shared folder, must be able to read.
  CORDON_TRY(MakeDirectories(named_folder, 0755));
  CORDON_ASSIGN(const std::string folder, RealPath(named_folder));
  CORDON_ASSIGN(const UniqueFd lock, Lock(folder, progress));

  const std::optional<PreparedImage> existing =
      ToOptional(ReadPrepared(folder)).value_or(std::nullopt);
  Complete(request, source, existing, progress);

  const std::string work = folder + "/prepare.partial";
  CORDON_TRY(RemoveTree(work));
  CORDON_TRY(MakeDirectories(work, 0700));
  Preparation preparation(work, std::move(request), std::move(source), progress);
  llvm::Expected<std::string> staging = preparation.Run(existing);
  llvm::Error error = staging.takeError();
  if (!error && staging->empty()) progress("The image is up to date");
  if (!error && !staging->empty()) error = PublishPrepared(folder, *staging, preparation.image());
  CORDON_TRY(llvm::joinErrors(std::move(error), RemoveTree(work)));
  return RequirePrepared(folder);
}

}  // namespace cordon::enforcer
