#pragma once

#include <string>
#include <vector>

namespace cordon {

// A list for execve, which ends with a null pointer. It is valid while `words` is unchanged.
inline std::vector<char*> CStrings(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

}  // namespace cordon
