// Loads a policy that a command line names.
#pragma once

#include <string>

#include "compiler/check/load.h"

namespace cordon::report {

struct Operand {
  std::string name;
  std::string revision;  // Includes its colon. Empty if there is no revision.
  std::string folder;    // What goes before a rule's file, so that it can be opened from here.
  LoadedPolicy loaded;

  // "FILE:LINE" or "default". Printable.
  std::string Where(const Origin& origin) const;
};

// `name` is a file, a bundle, or else `REVISION:PATH` as git reads it. The files that such a policy
// uses come from that revision too.
llvm::Expected<Operand> LoadOperand(const std::string& name, LoadOptions options);

}  // namespace cordon::report
