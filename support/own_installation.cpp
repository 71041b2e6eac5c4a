// The layout of the folders tells how Cordon was installed. The user's own program, which imports
// the package, is not part of the installation.
#include "support/own_installation.h"

#include <unistd.h>

#include "support/helpers.h"
#include "support/paths.h"

namespace cordon {
namespace {

// Both packages hold the installed prefix in a folder of this name.
constexpr std::string_view kCarriedPrefix = "_programs";

bool IsPresent(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

// Python runs each `.pth` file in site-packages when it starts, and any of them could replace the
// package. So an environment counts with all its libraries, and with its commands.
void AddPythonParts(const std::string& package, std::vector<std::string>& paths) {
  const std::string site = ParentOf(package);
  if (!site.ends_with("-packages")) {
    paths.push_back(ChildOf(site, "bin/cordon"));  // As `pip install --target` leaves it.
    return;
  }
  const std::string prefix = ParentOf(ParentOf(ParentOf(site)));
  paths.push_back(ChildOf(prefix, "bin/cordon"));
  if (!IsPresent(ChildOf(prefix, "pyvenv.cfg")) && !IsPresent(ChildOf(prefix, "conda-meta")))
    return;
  for (const char* const part : {"bin", "lib", "lib64", "pyvenv.cfg"})
    paths.push_back(ChildOf(prefix, part));
}

// Node loads nothing else from node_modules by itself, so other packages stay writable. pnpm nests
// one node_modules in another, and links to the package from the outer one.
void AddNodeParts(const std::string& package, std::vector<std::string>& paths) {
  std::string name;
  for (std::string path = package; path != "/"; path = ParentOf(path)) {
    const std::string modules = ParentOf(path);
    if (LeafOf(modules) != "node_modules") continue;
    if (name.empty()) name = LeafOf(path);
    paths.push_back(ChildOf(modules, name));
    paths.push_back(ChildOf(modules, ".bin/cordon"));
    if (const std::string lib = ParentOf(modules); LeafOf(lib) == "lib")
      paths.push_back(ChildOf(ParentOf(lib), "bin/cordon"));  // As `npm install -g` leaves it.
  }
}

}  // namespace

std::vector<std::string> InstallationOf(const std::string& program) {
  std::vector<std::string> paths = {program, HelperFolderOf(program)};
  if (const std::string prefix = ParentOf(ParentOf(program)); LeafOf(prefix) == kCarriedPrefix) {
    const std::string package = ParentOf(prefix);
    paths = {package};
    if (IsPresent(ChildOf(package, "package.json"))) {
      AddNodeParts(package, paths);
    } else {
      AddPythonParts(package, paths);
    }
  }
  std::erase_if(paths, [](const std::string& path) { return !IsPresent(path); });
  return paths;
}

std::vector<std::string> OwnInstallation() {
  std::optional<std::string> program = ToOptional(FindCordon());
  return program ? InstallationOf(*program) : std::vector<std::string>();
}

}  // namespace cordon
