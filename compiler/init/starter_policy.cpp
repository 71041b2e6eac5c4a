#include "compiler/init/starter_policy.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/format/format.h"
#include "compiler/syntax/source_text.h"
#include "support/text.h"

namespace cordon {
namespace {

bool CanBeWritten(std::string_view text) {
  Diagnostics ignored;
  return ValidateText(text, ignored.AddFile("", text), ignored) &&
         text.find("\u201d") == std::string_view::npos;
}

// A string that stands for `text` and is no pattern or param.
std::string Literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (llvm::StringRef("\\\"$*?[]{}\n").contains(c)) literal += '\\';
    literal += c == '\n' ? 'n' : c;
  }
  return literal + '"';
}

// A name that a policy cannot hold is hidden by its beginning and its end.
std::string HideRule(const std::string& name) {
  if (CanBeWritten(name)) return "hide " + Literal("./" + name) + "\n";
  const llvm::StringRef text = name;
  std::string start = Literal("./" + text.take_while(llvm::isPrint).str());
  start.back() = '*';
  const std::string end(std::find_if_not(name.rbegin(), name.rend(), llvm::isPrint).base(),
                        name.end());
  return "hide " + start + Literal(end).substr(1) + "\n";
}

std::string PolicyName(const std::string& folder) {
  std::string name;
  for (const char c : folder) {
    if (llvm::isAlpha(c) || (llvm::isDigit(c) && !name.empty())) {
      name += llvm::toLower(c);
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  return name + (name.empty() || name.back() == '-' ? "agent" : "-agent");
}

std::string Head(const Project& project) {
  std::string text =
      "# Edit, build and commit in this project, with no network. From its folder:\n#\n"
      "#   cordon run -p THIS_FILE -- COMMAND\n#   cordon test THIS_FILE\ncordon 1\n\npolicy " +
      PolicyName(project.name) + " extends std.base," + (project.parents.empty() ? " " : "\n");
  for (const auto& [parent, mark] : project.parents) {
    text += parent + ",  # For " + Printable(CanBeWritten(mark) ? mark : "a file here") + ".\n";
  }
  return text + "std.secrets {\nisolation namespace\nworkdir \".\"\n";
}

std::string Mounts(const Project& project) {
  std::string text =
      "\nmounts {\nwrite \".\"  # At its own path, which virtual environments and builds "
      "remember.\n";
  if (!project.main_repository.empty()) {
    text += "write " + Literal(project.main_repository) + " optional  # This worktree's history.\n";
  }
  if (!project.toolchains.empty()) text += "\n# Where the tools are on this machine.\n";
  for (const auto& [folder, program] : project.toolchains) {
    text += "read " + Literal(folder) + " optional  # " + Printable(program) + "\n";
  }
  if (!project.secrets.empty()) text += "\n# By their names, these hold secrets.\n";
  for (const std::string& name : project.secrets) text += HideRule(name);
  if (!project.automation.empty()) text += "\n# CI, git or an editor runs these, outside.\n";
  for (const std::string& path : project.automation) {
    text += "protect " + Literal("./" + path) + " optional\n";
  }
  return text + "}\n";
}

std::string Rest(const Project& project) {
  std::string text =
      "\n# network { allow \"packages.example.com:443\" }\n\nresources {\ntime 8h\n"
      "# memory 4GiB; pids 1024  # 'cordon doctor' says whether this host can enforce these.\n}\n";
  if (!project.variables.empty()) {
    text += "\nenv { pass " + llvm::join(project.variables, ", ") + " }  # To find the tools.\n";
  }
  return text + "}\n";
}

std::string Tests(const Project& project) {
  std::string text =
      "\ntest \"the project can be worked on\" {\nallow write \"./new-file\"\n"
      "allow execute \"/usr/bin/env\"\n}\n"
      "\ntest \"secrets stay out\" {\ndeny read \"./.env\"\ndeny read \"/etc/shadow\"\n";
  for (const std::string& name : project.secrets) {
    if (CanBeWritten(name)) text += "deny read " + Literal("./" + name) + "\n";
  }
  text += "}\n\ntest \"there is no way out\" {\n";
  if (project.parents.contains("std.git")) text += "deny write \"./.git/hooks/pre-commit\"\n";
  for (const std::string& path : project.automation) {
    text += "deny write " + Literal("./" + path) + "\n";
  }
  return text +
         "deny write \"/usr/bin/env\"\ndeny connect \"example.com:443\"\n"
         "deny syscall ptrace\n}\n";
}

}  // namespace

llvm::Expected<std::string> StarterPolicy(const Project& project) {
  const Formatted formatted =
      FormatPolicy("policy", Head(project) + Mounts(project) + Rest(project) + Tests(project));
  if (!formatted.text) {
    return MakeError("a policy cannot name one of this project's paths:\n" + formatted.diagnostics);
  }
  return *formatted.text;
}

}  // namespace cordon
