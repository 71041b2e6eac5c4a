// cordon compile: a policy as a bundle of files for other tools.
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "compiler/check/load.h"
#include "compiler/targets/bundle.h"

namespace cordon::cli {
namespace {

struct Arguments {
  std::string file;
  std::string output;
  std::vector<std::string> targets;
  std::string arch{ArchName(kHostArch)};
  std::string backend{FilterBackendName(FilterBackend::kCordon)};
  std::vector<std::string> accept_missing;
  LoadOptions load{.keep_required_params = true};
};

llvm::Expected<BundleOptions> ParseOptions(const Arguments& arguments) {
  BundleOptions options{.arch = *ParseArch(arguments.arch),
                        .backend = *ParseFilterBackend(arguments.backend)};
  CORDON_ASSIGN(options.targets, ParseTargets(arguments.targets));
  CORDON_ASSIGN(options.accept_missing, AcceptMissing::Parse(arguments.accept_missing));
  return options;
}

int Compile(const Arguments& arguments) {
  llvm::Expected<BundleOptions> options = ParseOptions(arguments);
  if (!options) return Fail(options.takeError(), kExitUsage);
  llvm::Expected<LoadedPolicy> loaded = LoadPolicy(arguments.file, arguments.load);
  if (!loaded) return Fail(loaded.takeError(), kExitUsage);
  std::fputs(loaded->diagnostics.c_str(), stderr);
  if (!loaded->policy) return kExitFinding;

  llvm::Expected<Bundle> bundle = BuildBundle(*loaded->policy, std::move(*options));
  if (!bundle) return Fail(bundle.takeError(), kExitFinding);
  for (const std::string& line : bundle->warnings) std::fprintf(stderr, "%s\n", line.c_str());
  if (llvm::Error error = WriteBundle(arguments.output, bundle->files)) {
    return Fail(std::move(error), kExitUsage);
  }
  return kExitOk;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("compile", "Write a policy as a bundle: a seccomp filter, cgroup settings")
      .Positional("FILE", arguments->file, "A policy file, or the folder of a compiled bundle")
      .Required()
      .List("--target", "T[,T...]", arguments->targets, "What to emit: bpf, cgroup")
      .Required()
      .Option("-o,--output", "DIR", arguments->output, "The bundle's folder")
      .Required()
      .Choice("--arch", {"x86_64", "aarch64"}, arguments->arch,
              "The architecture to compile for (default: this machine's)")
      .Choice("--backend", {"cordon", "libseccomp"}, arguments->backend,
              "What builds the filter (default: cordon)")
      .Repeated("--set", "NAME=VALUE", arguments->load.set, "Give a param a value")
      .Option("--name", "POLICY", arguments->load.name, "The policy, in a file with several")
      .Repeated("--within", "FILE", arguments->load.within,
                "A ceiling that the policy must stay within; the bundle keeps it")
      .List("--accept-missing", "FEATURE", arguments->accept_missing,
            "Go on without a feature that a target lacks; the manifest records it")
      .Action([arguments] { return Compile(*arguments); });
}

const Registration kRegistration("compile", Declare);

}  // namespace
}  // namespace cordon::cli
