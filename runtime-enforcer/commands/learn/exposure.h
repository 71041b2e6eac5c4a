// Judges what granting a host path would give away. During learning, a command asks for a path just
// by trying it. So it must get only what any other user of the host could read.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/policy/glob.h"

namespace cordon::learn {

class Exposure {
 public:
  explicit Exposure(const std::string& home);

  // Whether std.secrets would hide it in anyone's home, under this name or its real one.
  bool IsSecret(const std::string& path) const;

  // Whether it lies outside the caller's home, and every user may read all of it.
  bool IsPublic(const std::string& path);

  // The root, the home or a folder above it, or a folder of the system such as /etc.
  bool IsBroad(const std::string& path) const;

  // Whether the host runs or obeys what is written there.
  static bool IsSystem(const std::string& path);

  bool IsHomeSetting(const std::string& path) const;

 private:
  std::string home_;
  std::string real_home_;
  std::vector<PathGlob> secrets_;
  std::map<std::string, bool> public_;
};

// Resolves symbolic links in as much of the path as exists.
std::string RealOrSame(const std::string& path);

}  // namespace cordon::learn
