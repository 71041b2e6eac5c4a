// What a snapshot must know of `until read`. A sandbox that starts from one holds the same data, so
// its grants lapse at once, unless the saved sandbox is known not to have read those files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct ReadHistory {
  // The patterns that were watched and never read, each with the mounts that it could match in.
  std::vector<std::string> unread;
  std::map<std::string, std::string> read;  // From a pattern to the file that ended its grants.
};

class Lapses {
 public:
  virtual llvm::Expected<ReadHistory> History() = 0;
  // To be called before the workload is ready.
  virtual void Inherit(const ReadHistory& history) = 0;

 protected:
  ~Lapses() = default;
};

}  // namespace cordon::enforcer
