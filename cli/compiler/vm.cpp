// cordon vm: the files that a microVM boots from.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "audit/store/layout.h"
#include "audit/store/recorder.h"
#include "cli/commands.h"
#include "compiler/check/load.h"
#include "runtime-enforcer/commands/vm_boot/boot.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepare.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::cli::vm_command {
namespace {

using enforcer::PreparedImage;

struct Flags {
  enforcer::PrepareRequest request;
  std::string format;
};

void Print(const PreparedImage& image, const std::string& format) {
  if (format == "json") {
    std::fputs(PreparedJson(image, enforcer::PathForm::kWhole).c_str(), stdout);
    return;
  }
  std::printf("Linux %s (%s), prepared %s\n", Printable(image.kernel_version).c_str(),
              Printable(image.kernel_release).c_str(),
              Printable(audit::DateOf(image.time)).c_str());
  const auto print = [](const char* name, const enforcer::VmFile& file) {
    if (file.path.empty()) return;
    std::printf("%-7s %s\n        sha256:%s\n", name, Printable(file.path).c_str(),
                Printable(file.digest).c_str());
  };
  print("kernel", image.kernel);
  print("initrd", image.initrd);
  print("image", image.root);
}

llvm::Error Prepare(const Flags& flags) {
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  const std::string folder = enforcer::VmFolder(store);
  if (folder.starts_with(store + "/")) CORDON_TRY(audit::PrepareStore().takeError());
  const auto report = [](const std::string& step) { std::fprintf(stderr, "%s\n", step.c_str()); };
  CORDON_ASSIGN(const PreparedImage image, enforcer::PrepareImage(folder, flags.request, report));
  Print(image, flags.format);
  return llvm::Error::success();
}

llvm::Error Show(const Flags& flags) {
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  CORDON_ASSIGN(const PreparedImage image, enforcer::RequirePrepared(enforcer::VmFolder(store)));
  Print(image, flags.format);
  return llvm::Error::success();
}

struct BootFlags {
  std::string target;
  std::string cwd;
  std::string home;
  std::vector<std::string> accept_missing;
  std::vector<std::string> command;
};

// Under `sudo -E` the store is another user's. It is then only read, and kept from the guest.
llvm::Expected<std::string> CallersStore() {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  return ::geteuid() == 0 && audit::Exists(location) ? RealPath(location) : audit::PrepareStore();
}

llvm::Expected<int> Boot(const BootFlags& flags) {
  CORDON_TRY(enforcer::CheckStandardStreams());
  if (flags.command.empty()) return MakeError("give the command after --");
  CORDON_ASSIGN(AcceptMissing accept, AcceptMissing::Parse(flags.accept_missing));
  CORDON_ASSIGN(const std::string target, RealPath(flags.target));
  if (const std::string name = LeafOf(target); name != "firecracker" && name != "qemu")
    return MakeError(Quoted(flags.target) + " is not a bundle's folder firecracker or qemu");
  // The store and the images are the caller's own, wherever the policy's paths start.
  CORDON_ASSIGN(const std::string store, CallersStore());
  ::setenv(enforcer::kVmFolderVariable, enforcer::VmFolder(store).c_str(), 1);
  if (!flags.home.empty()) ::setenv("HOME", flags.home.c_str(), 1);
  if (!flags.cwd.empty() && ::chdir(flags.cwd.c_str()) != 0) return SysError("enter", flags.cwd);
  CORDON_ASSIGN(const LoadedPolicy loaded, LoadPolicy(ParentOf(target), {}));
  if (!loaded.policy) return MakeError("the policy has errors:\n" + loaded.diagnostics);
  return enforcer::vm_boot::Boot({*loaded.policy, target, store, flags.command, std::move(accept)});
}

void DeclareBoot(Command& parent) {
  const auto flags = std::make_shared<BootFlags>();
  parent.Subcommand("boot", "Run a command in a compiled machine; the target's `run` calls this")
      .Positional("DIR", flags->target, "A bundle's folder firecracker or qemu")
      .Required()
      .Option("--host-cwd", "DIR", flags->cwd, "Where the policy's relative paths start")
      .Option("--host-home", "DIR", flags->home, "What ~ is in the policy")
      .List("--accept-missing", "FEATURE", flags->accept_missing,
            "kvm, to emulate the machine, or minimum")
      .AfterDashes(flags->command)
      .UsageStatus(enforcer::kExitCannotGoOn)
      .Action([flags] {
        llvm::Expected<int> status = Boot(*flags);
        return status ? *status : Fail(status.takeError(), enforcer::kExitCannotGoOn);
      });
}

void Declare(Command& root) {
  Command command = root.Subcommand("vm", "Prepare the files that a microVM boots from");
  const auto flags = std::make_shared<Flags>();
  const auto action = [flags](llvm::Error (*act)(const Flags&)) {
    return [flags, act] {
      llvm::Error error = act(*flags);
      return error ? Fail(std::move(error), kExitUsage) : kExitOk;
    };
  };
  const std::string format_help = "How to describe the image; text by default";
  enforcer::PrepareRequest& request = flags->request;
  command.Subcommand("prepare", "Make or refresh the guest's kernel and root image")
      .List("--package", "NAME", request.extra_packages, "Put this package in the root image too")
      .Option("--kernel", "PACKAGE|./FILE|host", request.kernel, "Where to take the kernel from")
      .Option("--modules", "DIR", request.modules,
              "The modules of a kernel's file, or none; by default the host's")
      .Flag("--kernel-only", request.kernel_only, "Make no root image; `cordon run` needs none")
      .Flag("--update", request.update, "Fetch the package lists instead of reading the host's")
      .Choice("--format", {"text", "json"}, flags->format, format_help)
      .Action(action(Prepare));
  command.Subcommand("show", "Print the prepared image's version, files and digests")
      .Choice("--format", {"text", "json"}, flags->format, format_help)
      .Action(action(Show));
  DeclareBoot(command);
}

const Registration kRegistration("vm", Declare);

}  // namespace
}  // namespace cordon::cli::vm_command
