// cordon import: another tool's seccomp profile as a policy.
#include "compiler/import/import.h"

#include <cstdio>
#include <memory>

#include "cli/commands.h"

namespace cordon::cli::import_command {
namespace {

struct Arguments {
  std::string file;
  std::string from;
  std::string arch{ArchName(kHostArch)};
  ImportOptions options;
};

int Import(Arguments arguments) {
  arguments.options.arch = *ParseArch(arguments.arch);
  arguments.options.format = ParseProfileFormat(arguments.from);
  llvm::Expected<ImportedPolicy> imported = ImportFile(arguments.file, arguments.options);
  if (!imported) return Fail(imported.takeError(), kExitUsage);
  for (const std::string& line : imported->warnings) std::fprintf(stderr, "%s\n", line.c_str());
  std::fputs(imported->text.c_str(), stdout);
  return kExitOk;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  ImportOptions& options = arguments->options;
  root.Subcommand("import", "Print a Docker, OCI, Firecracker or minijail profile as a policy")
      .Positional("FILE", arguments->file, "The profile")
      .Required()
      .Choice("--from", {kProfileFormatNames.begin(), kProfileFormatNames.end()}, arguments->from,
              "The profile's format (default: recognised from its content)")
      .Choice("--arch", {"x86_64", "aarch64"}, arguments->arch,
              "The architecture to read it for (default: this machine's)")
      .Option("--name", "NAME", options.name,
              "The policy's name, or the one Firecracker thread to import")
      .List("--cap-add", "CAP", options.cap_add, "OCI: add to Docker's default capabilities")
      .List("--cap-drop", "CAP", options.cap_drop, "OCI: drop from them; ALL works for both")
      .Option("--kernel", "VERSION", options.kernel,
              "OCI: the kernel that minKernel is compared with (default: newer than any)")
      .Flag("--runc-enosys", options.runc_enosys,
            "OCI: answer calls newer than the profile with ENOSYS, as runc does")
      .Repeated("--include-dir", "DIR", options.include_dirs,
                "minijail: where to look first for the files that @include names")
      .Action([arguments] { return Import(*arguments); });
}

const Registration kRegistration("import", Declare);

}  // namespace
}  // namespace cordon::cli::import_command
