// Two ways to read a journal that may have been tampered with. The first only hashes. The second
// parses each line, and is for journals that no record vouches for.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "audit/journal/merkle.h"
#include "support/error.h"

namespace cordon::audit {

struct JournalScan {
  MerkleTree tree;
  uint64_t torn_bytes = 0;
  std::string first_line;
  std::map<uint64_t, Digest> roots;  // At each size that was asked for and reached.
};

llvm::Expected<JournalScan> ScanJournal(const std::string& path, const std::set<uint64_t>& sizes);

// Follows each line's `seq`, `run` and `prev`, and names the first line that is out of place or was
// changed. Adds the digests of the policies that it names to `policies`.
llvm::Error FollowJournal(const std::string& path, const std::string& run,
                          std::set<std::string>& policies);

}  // namespace cordon::audit
