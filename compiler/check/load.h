// From a policy file or a bundle to a checked Policy.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/policy.h"
#include "compiler/syntax/diagnostics.h"
#include "support/error.h"

namespace cordon {

struct LoadOptions {
  std::string name;              // Which policy of the file. Empty for its only or main one.
  std::vector<std::string> set;  // "K=V"
  // For a policy that is not about to run: a required param may stay unset, and `under` is judged
  // by the text of the paths, not by this host's files.
  bool keep_required_params = false;
  // For `cordon check`: analyses each policy of the file, needs no main one, and warns of tests.
  bool whole_file = false;
  // Reads the main file and each `use`d one, in place of the file system: for an editor's unsaved
  // text, or a revision in git. It gets the path that would have been opened.
  std::function<llvm::Expected<std::string>(const std::string& path)> read_file;
};

struct LoadedPolicy {
  std::optional<Policy> policy;  // Absent if there are errors, or `whole_file` found no main.
  std::vector<std::string> host_files;  // The files that were read, the main one first.
  std::string diagnostics;              // Errors and warnings, rendered.
  std::vector<Diagnostic> findings;     // The same, as data.
  bool has_errors = false;
};

// `path` is a policy file or a bundle's folder. An Error is unreadable input or wrong usage.
llvm::Expected<LoadedPolicy> LoadPolicy(const std::string& path, const LoadOptions& options);

// As if the file `name` held `text`. Wrong usage is rendered among the diagnostics.
LoadedPolicy LoadPolicyText(const std::string& name, std::string_view text,
                            const LoadOptions& options = {});

}  // namespace cordon
