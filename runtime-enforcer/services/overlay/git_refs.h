// Reads the small text files in which git keeps its references. A run needs this at its start,
// where starting git would cost too much, and a review needs it for files that git must not see.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon::overlay {

inline constexpr std::string_view kSymbolicPrefix = "ref: ";

// From a full name such as refs/heads/main to an object's id, or to "ref: NAME".
using Refs = std::map<std::string, std::string>;

bool IsObjectId(std::string_view text);

// Whether git would accept `name` as a full name beneath refs/.
bool IsRefName(std::string_view name);

// The value in HEAD or in a loose reference. Empty if the file is absent or holds anything else.
std::string ReadRef(const std::string& file);

// An absent file has none.
llvm::Expected<Refs> ReadPackedRefs(const std::string& file);

llvm::Expected<Refs> ReadLooseRefs(const std::string& git_folder);

// Both kinds.
llvm::Expected<Refs> ReadRefs(const std::string& git_folder);

// As the file packed-refs, which cannot hold symbolic references.
std::string PackedRefsText(const Refs& refs);

// Whether this is a repository's `.git`, or a submodule's folder in one.
bool IsGitFolder(const std::string& folder);

// Where a repository's HEAD is.
struct Head {
  // `value` is what HEAD holds. The commit is left empty for a branch.
  static std::optional<Head> Parse(const std::string& value);

  std::string Value() const;  // What HEAD holds.
  bool operator==(const Head&) const = default;

  std::string branch;  // The full name. Empty if HEAD is detached.
  std::string commit;  // Empty if the branch has no commit yet.
};

// Empty if the folder is no repository, or keeps its references in another format.
std::optional<Head> ReadHead(const std::string& git_folder);

// A repository as it was when the work began. The workload sees its HEAD stay there, and a review
// can tell the workload's changes from the host's.
struct PinnedRepository {
  // Empty like ReadHead, or if there are too many references to copy at each start.
  static std::optional<PinnedRepository> Read(const std::string& git_folder);

  // Sets `config` and its digest from the host's file.
  void ReadConfig();

  std::string git_folder;
  Head head;
  Refs refs;
  std::string config_digest;
  std::string first_commit;  // HEAD's, when the first of the continued runs began.
  std::string config;        // Its text, before any run changed it.
};

}  // namespace cordon::overlay
