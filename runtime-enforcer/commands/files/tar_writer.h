// Writes the messages of a tree as a tar archive, in GNU's format, which holds names of any bytes.
// Like a copy, the archive has no set-id bit and no special file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime-enforcer/protocols/files/file_protocol.h"
#include "support/error.h"

struct archive;

namespace cordon::enforcer::files {

// The messages must have passed TreeCheck. After an error, only the destructor may be called.
class TarWriter {
 public:
  using Output = std::function<int(std::string_view bytes)>;  // Returns an errno, or 0.

  // `root` is the name of the tree in the archive.
  TarWriter(std::string root, Output output);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // `path` is within the tree.
  llvm::Error Add(const Entry& entry, const std::string& path);
  llvm::Error Add(const Data& data);
  // Fails in the middle of a file, whose size the archive has already promised.
  llvm::Error CheckBetweenFiles() const;
  llvm::Error Finish();

 private:
  llvm::Error Failed() const;
  llvm::Error Changed() const;

  std::string root_;
  Output output_;  // Empty once nothing more may be written.
  int error_ = 0;
  std::string name_;
  uint64_t unwritten_ = 0;
  bool is_in_file_ = false;
  archive* writer_;
};

}  // namespace cordon::enforcer::files
