// Turns a tar archive, which may be compressed with gzip or zstd, into the messages of a tree whose
// root is a folder. libarchive only parses it.
#pragma once

#include <memory>

#include "runtime-enforcer/protocols/files/tree_reader.h"
#include "support/error.h"

namespace cordon::enforcer::files {

class TarReader : public TreeSource {
 public:
  // It reads the archive's start, so that a file of another kind is refused before any call.
  static llvm::Expected<std::unique_ptr<TarReader>> Open(UniqueFd archive, const std::string& name);

  // Why the rest of the archive cannot be read, once Next has given a Failure for that.
  virtual const std::string& damage() const = 0;
};

}  // namespace cordon::enforcer::files
