// Writes a file so that readers see its old content or its new one. The content goes to a draft
// beside the file, which then takes its name. Where the file system allows, the draft has no name
// of its own until it is whole, so that not even SIGKILL leaves a part of it behind.
//
// Some files cannot be replaced like that, such as one that is mounted by itself. Those are written
// in place, but not before all of the content has come or 8 MiB of it are waiting.
#pragma once

#include <sys/types.h>

#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/unique_fd.h"

namespace cordon::enforcer::files {

// Calls `make` with unused names until it does not fail with EEXIST. Returns the name that it made,
// or nothing with the cause in errno.
std::optional<std::string> MakeUnderDraftName(const std::function<bool(const char* name)>& make);

// A modification time, for futimens.
bool SetModified(int file, timespec modified);

// Each method returns an errno, or 0. After a failure, only the destructor may be called.
class FileDraft {
 public:
  enum class InPlace { kNever, kIfNeeded, kAlways, kAppend };

  // `folder` must outlive the draft. A link at `name` is never followed.
  FileDraft(int folder, std::string name, InPlace in_place)
      : folder_(folder), name_(std::move(name)), in_place_(in_place) {}
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;
  ~FileDraft() { RemoveDraft(); }

  // The umask applies to `mode`. A file that is written in place keeps its own.
  int Open(mode_t mode);
  int fd() const { return file_.get(); }
  int Write(std::string_view bytes);
  int Commit(std::optional<timespec> modified = {});

  // For the signal handler of a process that has one draft at a time.
  static void RemoveLatest();

 private:
  int OpenNamed();
  int OpenInPlace();
  bool NameDraft(const std::function<bool(const char* name)>& make);
  int Reopen(int (FileDraft::*open)());  // And copies what was written.
  int CommitInPlace();
  void RemoveDraft();

  int folder_;
  std::string name_;
  InPlace in_place_;
  mode_t mode_ = 0;
  bool is_in_place_ = false;
  std::string draft_;  // Empty while the draft has no name.
  UniqueFd file_;
  off_t written_ = 0;
  bool ends_in_hole_ = false;
  std::string held_;
};

}  // namespace cordon::enforcer::files
