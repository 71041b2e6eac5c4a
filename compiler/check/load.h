// Loads a policy file or a bundle, and checks it to give a Policy.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/expectation.h"
#include "compiler/policy/file_evaluate.h"
#include "compiler/policy/policy.h"
#include "compiler/syntax/diagnostics.h"
#include "support/error.h"

namespace cordon {

// A file of the standard library.
struct StdPolicy {
  std::string_view name;  // "std.base"
  std::string_view text;
};

std::span<const StdPolicy> StandardLibrary();

// What `waive` takes.
std::span<const std::string_view> LintNames();

struct LoadOptions {
  std::string name;              // Which policy of the file. Empty for its only or main one.
  std::vector<std::string> set;  // "K=V"
  // For `cordon diff`: only the other side may have a param of `set`, and a file may lack a main
  // policy.
  bool one_of_two = false;
  // For a policy that is not about to run: a required param may stay unset, and `under` is judged
  // by the text of the paths, not by this host's files.
  bool keep_required_params = false;
  // For `cordon check`: analyses each policy of the file with every lint, and needs no main one.
  bool whole_file = false;
  bool with_tests = false;  // For `cordon test`, which needs no main policy either.
  bool as_ceiling = false;  // A param that a rule uses must have a value.
  // Reads the main file and each `use`d one, in place of the file system: for an editor's unsaved
  // text, or a revision in git. It gets the path that would have been opened.
  std::function<llvm::Expected<std::string>(const std::string& path)> read_file;
  // Policy files or bundles, each a ceiling that the policy is proved to be within. `set` and
  // `read_file` do not apply to them.
  std::vector<std::string> within;
  // If present, a waiver of any other lint is an error, and so is a known sandbox escape that is
  // not waived.
  std::optional<std::vector<std::string>> permitted_waivers;
  // If not empty, the policy must be a bundle whose manifest.json has this digest, in hex.
  std::string manifest_sha256;
};

struct LoadedPolicy {
  std::optional<Policy> policy;  // Absent if there are errors, or `whole_file` found no main.
  std::vector<std::string> host_files;  // The files that were read, the main one first.
  std::string diagnostics;              // Errors and warnings, rendered.
  std::vector<Diagnostic> findings;     // The same diagnostics, as data.
  bool has_errors = false;
  std::vector<std::string> names;          // The names of the main file's policies.
  std::vector<std::string> params;         // The names of all files' params.
  std::vector<std::string> ceiling_files;  // Those of `host_files` that were read for `within`.
  std::string manifest_sha256;             // Empty unless the policy is a bundle.
  std::vector<PolicyTest> tests;           // The main file's tests, if `with_tests` is set.
};

// `path` is a policy file or a bundle's folder. An Error is unreadable input or wrong usage.
llvm::Expected<LoadedPolicy> LoadPolicy(const std::string& path, const LoadOptions& options);

// As if the file `name` held `text`. Wrong usage is rendered among the diagnostics.
LoadedPolicy LoadPolicyText(const std::string& name, std::string_view text,
                            const LoadOptions& options = {});

// What `cordon explain` is asked: "read" and a path, "http", a method and a URL, and so on.
llvm::Expected<Attempt> ParseAttempt(const std::string& verb,
                                     const std::vector<std::string>& words);

}  // namespace cordon
