// A repository of our own in the store, where git can look at a run's objects and index without
// seeing the run's `.git`. It has our config, no hooks and no references, and it borrows the host's
// objects.
//
// The run's objects get in as they would in a fetch. They are packed and indexed again, which
// names each by its real content and checks its form. So a file with a false name can neither
// stand for one of the host's objects nor reach the host.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/os/git.h"
#include "runtime-enforcer/services/overlay/change_set.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"

namespace cordon::overlay {

// From a path to "MODE ID STAGE", with a line for each stage.
using GitEntries = std::map<std::string, std::string>;

class Quarantine {
 public:
  // `id_size` is the number of digits in the repository's object ids.
  static llvm::Expected<Quarantine> Make(const ChangeSet& set, const std::string& git_folder,
                                         size_t id_size);

  // Takes the objects that the run added, and the parts of a split index.
  llvm::Error Admit(const ChangeSet& set);

  // Adds the admitted objects to the host's repository.
  llvm::Error Release(const Git& host) const;

  const Git& git() const { return git_; }
  size_t id_size() const { return id_size_; }
  std::string PathOf(const std::string& name) const;

  // Replaces the file `name` in here with a copy of `from`, or with nothing if that is absent.
  llvm::Error CopyIn(const std::string& from, const std::string& name) const;

  // False too if either is not a commit.
  llvm::Expected<bool> IsAncestor(const std::string& older, const std::string& newer) const;

  // Empty for no commit.
  llvm::Expected<GitEntries> Tree(const std::string& commit) const;
  llvm::Expected<GitEntries> Index(const std::string& file) const;

  // `names` are ids or COMMIT:PATH. Leaves out what is absent, is no blob, or is over `max_bytes`.
  llvm::Error ForEachBlob(const std::vector<std::string>& names, size_t max_bytes,
                          llvm::function_ref<void(size_t index, std::string_view)> visit) const;

 private:
  llvm::Error MakeRepository(const std::string& name) const;
  llvm::Error BorrowFromHost(const std::string& name) const;
  llvm::Error Repack();

  WorkFolder work_;
  std::string git_folder_;
  size_t id_size_ = 0;
  Git git_;
  UniqueFd pack_;
};

}  // namespace cordon::overlay
