// Fetches the distribution's packages without installing them, as any user. apt checks their
// signatures, and follows the host's sources and proxy. Nothing outside `work` is written.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct Package {
  std::string name;
  std::string version;
  std::string file;
};

class Apt {
 public:
  // `work` may be empty if only Candidates is called.
  explicit Apt(std::string work) : work_(std::move(work)) {}

  // From now on, uses package lists of its own, which it downloads, in place of the host's.
  llvm::Error Update();

  // For each of `names` that is in the package lists, the version that would be installed.
  llvm::Expected<std::map<std::string, std::string>> Candidates(
      const std::vector<std::string>& names) const;

  // The packages that hold the kernel and modules for which `name` stands.
  llvm::Expected<std::vector<std::string>> KernelPackages(const std::string& name) const;

  enum class Dependencies { kLeaveOut, kInclude };
  llvm::Expected<std::vector<Package>> Download(const std::vector<std::string>& names,
                                                Dependencies dependencies);

 private:
  llvm::Expected<std::string> Run(const char* program, const std::vector<std::string>& words,
                                  const std::string& folder = "") const;

  std::string work_;
  std::vector<std::string> options_;
  int downloads_ = 0;
};

bool IsPackageName(std::string_view name);

// Compares versions by Debian's rules.
bool IsNewerPackage(const std::string& version, const std::string& than);

// Adds a package's files to `tree`. None of its scripts runs.
llvm::Error ExtractPackage(const Package& package, const std::string& tree);

// Runs a system tool and returns its output. Fails if the tool does.
llvm::Expected<std::string> RunTool(const std::vector<std::string>& argv,
                                    const std::string& folder = "");

}  // namespace cordon::enforcer
