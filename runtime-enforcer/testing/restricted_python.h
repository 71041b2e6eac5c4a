// A Python with a real release of RestrictedPython, which tools/peers.sh fetches.
#pragma once

#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

inline constexpr const char* kPython = "env/bin/python";

// Makes the virtual environment `env`. False if tools/peers.sh has not fetched the release.
inline bool Install(const Site& site, const std::string& version = "9.0") {
  namespace fs = std::filesystem;
  const std::string release = BuiltPath("peers/restricted-python/" + version);
  if (!fs::exists(release)) return false;
  site.Write("env/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n");
  fs::create_directory(site / "env/bin");
  fs::create_symlink("/usr/bin/python3", site / kPython);
  const std::string name = fs::canonical("/usr/bin/python3").filename();
  fs::create_directories(site / "env/lib/" + name);
  fs::copy(release, site / "env/lib/" + name + "/site-packages", fs::copy_options::recursive);
  return true;
}

#define CORDON_INSTALL(...) \
  if (!Install(__VA_ARGS__)) CORDON_SKIP("RestrictedPython is absent; source tools/peers.sh")

}  // namespace cordon::testing
