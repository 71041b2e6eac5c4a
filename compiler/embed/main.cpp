// A step of Cordon's own build: compiles and proves the seccomp filter of one of its helpers, and
// writes it as C++. A warning about the policy fails the build, as an error does.
//
//   embed_filter POLICY FUNCTION OUTPUT
#include <cstdio>

#include "compiler/bpf/compile.h"
#include "compiler/check/load.h"
#include "support/files.h"

namespace cordon {
namespace {

llvm::Error Embed(const std::string& path, const std::string& function, const std::string& output) {
  CORDON_ASSIGN(const LoadedPolicy loaded, LoadPolicy(path, {.whole_file = true}));
  if (!loaded.policy || !loaded.diagnostics.empty()) return MakeError(loaded.diagnostics);
  CORDON_ASSIGN(const BpfProgram filter, CompileFilter({.rules = loaded.policy->syscalls}));
  std::string source = "#include \"compiler/policy/filter_spec.h\"\nnamespace cordon::enforcer {\n";
  source += "BpfProgram " + function + "() {\n  return {\n";
  for (const auto& [code, if_true, if_false, constant] : filter) {
    source += "    {" + std::to_string(code) + ", " + std::to_string(if_true) + ", " +
              std::to_string(if_false) + ", " + std::to_string(constant) + "U},\n";
  }
  return ReplaceFile(output, source + "  };\n}\n}\n", 0644);
}

}  // namespace
}  // namespace cordon

int main(int argc, char** argv) {
  llvm::Error error = argc == 4 ? cordon::Embed(argv[1], argv[2], argv[3])
                                : cordon::MakeError("usage: embed_filter POLICY FUNCTION OUTPUT");
  if (!error) return 0;
  std::fprintf(stderr, "%s\n", llvm::toString(std::move(error)).c_str());
  return 1;
}
