// What `cordon init` learns of a project, from the names of the files at its top, from where the
// caller's PATH leads, and from the tools themselves. It runs nothing of the project's.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon {

// In this file, a path beneath the home starts with "~/".
struct Project {
  struct Grant {
    std::string verb;  // "read", "keep" or "file".
    std::string what;  // A source, or a file's content.
    std::string tool;
  };
  struct Host {
    std::string why;
    bool is_private = false;      // The user chose it, so it may be on their own network.
    bool only_downloads = false;  // Nothing may be sent to it.
    std::set<std::string> posts;  // The paths that are an exception to that.
    bool is_registry = false;
  };
  struct Key {
    std::string host;
    std::string header;
  };

  std::string name;  // Of its folder.
  // Each part of the standard library that it needs, and the file or the tool that shows it.
  std::map<std::string, std::string> parents;
  std::map<std::string, Grant> grants;          // By target.
  std::map<std::string, std::string> sockets;   // From a variable that names one, to its target.
  std::set<std::string> variables;              // To be passed.
  std::map<std::string, std::string> settings;  // Variables to be set.
  std::map<std::string, Host> hosts;            // By "NAME:PORT".
  std::map<std::string, std::string> unneeded;  // Hosts to refuse quietly, and who tries each.
  std::map<std::string, Key> keys;              // By variable.
  std::string agent;                            // The command of the first one.
  std::vector<std::string> notes;               // For the user to read.
  std::string main_repository;    // The .git folder, if the project is a linked worktree.
  std::set<std::string> secrets;  // Names of files that may hold some.
};

// `wanted` names tools to add whatever the folder holds. Refuses a folder that holds the caller's
// home.
llvm::Expected<Project> SurveyProject(const std::string& folder,
                                      const std::vector<std::string>& wanted);

}  // namespace cordon
