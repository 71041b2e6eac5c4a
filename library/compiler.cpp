#include "library/include/cordon/compiler.h"

#include "compiler/check/load.h"
#include "compiler/targets/bundle.h"
#include "support/text.h"

namespace cordon {
namespace {

llvm::Expected<BundleOptions> OptionsOf(const CompileRequest& request) {
  BundleOptions options;
  TargetOptions& target = options.target;
  const std::optional<Arch> arch = request.arch.empty() ? kHostArch : ParseArch(request.arch);
  if (!arch) return MakeError("unknown architecture " + Quoted(request.arch));
  target.arch = *arch;
  target.image = request.image;
  target.runtime_class = request.runtime_class;
  target.host_cwd = request.host_cwd;
  target.host_home = request.host_home;
  target.command = request.command;
  for (const std::string& folder : {target.host_cwd, target.host_home}) {
    if (!folder.empty() && !folder.starts_with('/'))
      return MakeError("host_cwd and host_home take an absolute path, not " + Quoted(folder));
  }
  std::vector<std::string> texts = target.command;
  texts.insert(texts.end(),
               {target.host_cwd, target.host_home, target.image, target.runtime_class});
  for (const std::string& text : texts) {
    if (!IsUtf8(text)) return MakeError(Quoted(text) + " is not UTF-8 text, as targets need");
  }
  if (request.targets.empty() && !request.output.empty())
    return MakeError("there is no target to write to " + Quoted(request.output));
  if (!request.targets.empty()) {
    CORDON_ASSIGN(options.targets, ParseTargets(request.targets));
  }
  CORDON_ASSIGN(options.accept_missing, AcceptMissing::Parse(request.accept_missing));
  return options;
}

llvm::Error Compile(const CompileRequest& request, CompileResult& result) {
  CORDON_ASSIGN(BundleOptions options, OptionsOf(request));
  LoadOptions load{.name = request.name,
                   .keep_required_params = true,
                   .whole_file = request.targets.empty(),
                   .within = request.within};
  for (const auto& [name, value] : request.params) {
    if (name.find('=') != std::string::npos) return MakeError(Quoted(name) + " is no param's name");
    load.set.emplace_back(name).append("=").append(value);
  }
  CORDON_ASSIGN(const LoadedPolicy loaded, LoadPolicy(request.policy, load));
  result.messages = loaded.diagnostics;
  if (request.targets.empty() || !loaded.policy) {
    result.ok = request.targets.empty() && !loaded.has_errors;
    return llvm::Error::success();
  }
  CORDON_ASSIGN(Bundle bundle, BuildBundle(*loaded.policy, std::move(options)));
  for (const std::string& line : bundle.warnings) result.messages += line + "\n";
  if (!request.output.empty()) CORDON_TRY(WriteBundle(request.output, bundle.files));
  result.files = std::move(bundle.files);
  result.ok = true;
  return llvm::Error::success();
}

}  // namespace

CompileResult v1::CompilePolicy(const CompileRequest& request) {
  CompileResult result;
  llvm::handleAllErrors(Compile(request, result), [&](const llvm::ErrorInfoBase& info) {
    result.messages += "error: " + info.message() + "\n";
  });
  return result;
}

}  // namespace cordon
