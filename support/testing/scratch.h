// The files that tests read and write.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/folders.h"

namespace cordon::testing {

// A new folder that is removed with all that it holds.
class Scratch {
 public:
  Scratch();

  const std::string& path() const { return folder_.path(); }
  std::string operator/(const std::string& name) const { return path() + "/" + name; }

  // Makes the file and its parents, and returns its path.
  std::string Write(const std::string& name, std::string_view content) const;

 private:
  TemporaryFolder folder_;
};

std::string Read(const std::string& path);

// A path in the checkout, such as "testdata/policies".
std::string SourcePath(const std::string& relative);

// A path in the folder of other projects' files that CORDON_CORPUS names, if it is set.
std::optional<std::string> CorpusPath(const std::string& relative);

}  // namespace cordon::testing
