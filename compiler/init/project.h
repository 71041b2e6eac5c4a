// What `cordon init` learns of a project. It runs nothing, and goes by the names of the files at
// the project's top and by where the caller's PATH leads.
#pragma once

#include <map>
#include <set>
#include <string>

#include "support/error.h"

namespace cordon {

struct Project {
  std::string name;  // Of its folder.
  // Each part of the standard library that it needs, and a file that shows it.
  std::map<std::string, std::string> parents;
  // Folders outside the project and the system's, and the program that needs each. One beneath the
  // home starts with "~/".
  std::map<std::string, std::string> toolchains;
  std::set<std::string> variables;   // That those programs need.
  std::string main_repository;       // The .git folder, if the project is a linked worktree.
  std::set<std::string> secrets;     // Names of files that may hold some.
  std::set<std::string> automation;  // Paths of what CI or an editor runs.
};

// Refuses a folder that holds the caller's home.
llvm::Expected<Project> SurveyProject(const std::string& folder);

}  // namespace cordon
