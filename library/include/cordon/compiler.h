// Cordon's compiler, with the same behaviour as `cordon check` and `cordon compile`.
//
// Within v1, a later release may add members at the end of a struct, so rebuild when you upgrade.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cordon {
inline namespace v1 {

// The members mean what the flags of the same names do. An empty one is a flag left out.
struct CompileRequest {
  std::string policy;                // A policy file, or the folder of a compiled bundle.
  std::vector<std::string> targets;  // With none, the policy is only checked.
  std::string output;                // Without it, nothing is written.
  std::string arch;
  std::string name;
  std::map<std::string, std::string> params;
  std::vector<std::string> within;
  std::vector<std::string> accept_missing;
  std::string image;
  std::string runtime_class;
  std::string host_cwd;
  std::string host_home;
  std::vector<std::string> command;
};

struct CompileResult {
  bool ok = false;
  std::string messages;                      // Errors and warnings, as lines for a person.
  std::map<std::string, std::string> files;  // The bundle, by relative path. Empty unless `ok`.
};

[[nodiscard]] CompileResult CompilePolicy(const CompileRequest& request);

}  // namespace v1
}  // namespace cordon
