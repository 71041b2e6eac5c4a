// cordon compile: a policy as a bundle of files for other tools.
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "compiler/check/load.h"
#include "compiler/targets/bundle.h"
#include "compiler/targets/launch_script.h"
#include "support/text.h"

namespace cordon::cli::compile_command {
namespace {

struct Arguments {
  std::string file;
  std::string output;
  std::vector<std::string> targets;
  std::string arch{ArchName(kHostArch)};
  std::string backend{FilterBackendName(FilterBackend::kCordon)};
  std::vector<std::string> accept_missing;
  TargetOptions target;
  LoadOptions load{.keep_required_params = true};
};

llvm::Expected<BundleOptions> ParseOptions(const Arguments& arguments) {
  BundleOptions options{.target = arguments.target};
  options.target.arch = *ParseArch(arguments.arch);
  options.target.backend = *ParseFilterBackend(arguments.backend);
  for (const std::string& folder : {options.target.host_cwd, options.target.host_home}) {
    if (!folder.empty() && !folder.starts_with('/')) {
      return MakeError("--host-cwd and --host-home take an absolute path, not " + Quoted(folder));
    }
  }
  std::vector<std::string> texts = options.target.command;
  texts.insert(texts.end(), {options.target.host_cwd, options.target.host_home});
  for (const std::string& text : texts) {
    if (!IsUtf8(text)) return MakeError(Quoted(text) + " is not UTF-8 text, as targets need");
  }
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
  for (const std::string& command : bundle->commands) {
    std::printf("(cd %s && %s)\n", ShellWord(arguments.output).c_str(), command.c_str());
  }
  return kExitOk;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("compile", "Write a policy as a bundle of files for other tools")
      .Positional("FILE", arguments->file, "A policy file, or the folder of a compiled bundle")
      .Required()
      .List("--target", "T[,T...]", arguments->targets,
            "What to emit: bpf, cgroup, oci, gvisor, docker, kubernetes, firecracker, qemu, "
            "nsjail, systemd, restricted-python")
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
      .Option("--image", "REFERENCE", arguments->target.image,
              "The container image, for docker and kubernetes")
      .Option("--runtime-class", "NAME", arguments->target.runtime_class,
              "The cluster's RuntimeClass for the policy's level, for kubernetes")
      .Option("--host-cwd", "DIR", arguments->target.host_cwd,
              "Where relative paths start on the host that will use the bundle")
      .Option("--host-home", "DIR", arguments->target.host_home, "What ~ is on that host")
      .AfterDashes(arguments->target.command)
      .Action([arguments] { return Compile(*arguments); });
}

const Registration kRegistration("compile", Declare);

}  // namespace
}  // namespace cordon::cli::compile_command
