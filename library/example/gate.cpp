// Compiles a policy, or verifies what Cordon signed, without the `cordon` program.
#include <cordon/compiler.h>
#include <cordon/verifier.h>

#include <iostream>

namespace {

int Compile(const std::string& policy, const std::string& folder) {
  cordon::CompileRequest request;
  request.policy = policy;
  request.targets = {"bpf"};
  request.output = folder;
  const cordon::CompileResult result = cordon::CompilePolicy(request);
  std::cerr << result.messages;
  for (const auto& [path, bytes] : result.files) std::cout << path << '\n';
  return result.ok ? 0 : 1;
}

int Report(const cordon::VerifyResult& result) {
  for (const std::string& problem : result.problems) std::cerr << problem << '\n';
  return result.ok ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string verb = argc == 4 ? argv[1] : "";
  if (verb == "compile") return Compile(argv[2], argv[3]);
  if (verb == "policy") return Report(cordon::VerifyPolicyBundle(argv[2], argv[3]));
  if (verb == "store") return Report(cordon::VerifyStore(argv[2], argv[3]));
  if (verb == "evidence") return Report(cordon::VerifyEvidenceBundle(argv[2], argv[3]));
  std::cerr << "usage: gate compile POLICY DIR | gate policy|store|evidence DIR KEY\n";
  return 2;
}
