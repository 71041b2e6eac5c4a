// Turns the facts about a tool into what a project's policy must grant on this machine.
#pragma once

#include <set>
#include <string>

#include "compiler/init/project.h"
#include "compiler/init/tools.h"

namespace cordon {

class ToolSurvey {
 public:
  // `folder` is the project's real path.
  ToolSurvey(std::string folder, Project& project)
      : folder_(std::move(folder)), project_(project) {}

  // Also adds the tools that it needs. `why` is the file or the name that calls for it.
  llvm::Error Add(const KnownTool& tool, const std::string& why);

 private:
  llvm::Error Apply(const KnownTool& tool, const ToolFact& fact);
  llvm::Error Ask(const KnownTool& tool, const std::string& script);
  void AddProgram(const std::string& name, const KnownTool& tool);
  void AddRead(const std::string& path, const std::string& target, const KnownTool& tool);
  void AddKeys(const KnownTool& tool);
  // Returns the host's name and port, or nothing if the URL has none that a rule could name.
  std::string AddHost(const std::string& url, const Project::Host& host);
  std::string WithoutLogin(std::string text, const KnownTool& tool);

  std::string folder_;
  Project& project_;
  std::set<std::string> added_;
};

// "~/…" for a path beneath the caller's home.
std::string PortablePath(const std::string& path);

}  // namespace cordon
