#include "compiler/init/starter_policy.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/format/format.h"
#include "compiler/syntax/source_text.h"
#include "compiler/syntax/string_literal.h"
#include "support/text.h"

namespace cordon {
namespace {

bool CanBeWritten(std::string_view text) {
  Diagnostics ignored;
  return ValidateText(text, ignored.AddFile("", text), ignored) &&
         text.find("\u201d") == std::string_view::npos;
}

// A string where there are no patterns.
std::string PlainText(std::string_view text) { return StringLiteral(text, "\\\"$\n"); }

// A name that a policy cannot hold is hidden by its beginning and its end.
std::string HideRule(const std::string& name) {
  if (CanBeWritten(name)) return "hide " + StringLiteral("./" + name) + "\n";
  const llvm::StringRef text = name;
  std::string start = StringLiteral("./" + text.take_while(llvm::isPrint).str());
  start.back() = '*';
  const std::string end(std::find_if_not(name.rbegin(), name.rend(), llvm::isPrint).base(),
                        name.end());
  return "hide " + start + StringLiteral(end).substr(1) + "\n";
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
  std::string text = std::string("# Edit, build and commit in this project") +
                     (project.hosts.empty() ? ", with no network" : "") +
                     ". From its folder:\n#\n"
                     "#   cordon run -p THIS_FILE -- " +
                     (project.agent.empty() ? "COMMAND" : project.agent) +
                     "\n#   cordon test THIS_FILE\ncordon 1\n\npolicy " + PolicyName(project.name) +
                     " extends std.base," + (project.parents.empty() ? " " : "\n");
  for (const auto& [parent, mark] : project.parents) {
    text += parent + ",  # For " + Printable(CanBeWritten(mark) ? mark : "a file here") + ".\n";
  }
  return text + "std.autorun, std.ci, std.secrets {\nisolation namespace\nworkdir \".\"\n";
}

std::string Grants(const Project& project, std::string_view verb, const std::string& heading) {
  std::string text;
  for (const auto& [target, grant] : project.grants) {
    if (grant.verb != verb) continue;
    text += grant.verb + " ";
    if (verb == "read") {
      text += StringLiteral(grant.what) +
              (grant.what == target ? "" : " at " + StringLiteral(target)) + " optional";
    } else {
      text += StringLiteral(target) + (verb == "file" ? " = " + PlainText(grant.what) : "");
    }
    text += verb == "file" ? "\n" : "  # " + grant.tool + "\n";
  }
  return text.empty() ? "" : "\n# " + heading + "\n" + text;
}

std::string Mounts(const Project& project) {
  std::string text =
      "\nmounts {\nwrite \".\"  # At its own path, which virtual environments and builds "
      "remember.\n";
  if (!project.main_repository.empty()) {
    text += "write " + StringLiteral(project.main_repository) +
            " optional  # This worktree's history.\n";
  }
  text += Grants(project, "read", "Where the tools are on this machine.");
  text += Grants(project, "keep", "State that lasts, apart from your own. See 'cordon kept list'.");
  text += Grants(project, "file", "Settings, in place of your own.");
  if (!project.sockets.empty()) text += "\n# The workload can use these as you can.\n";
  for (const auto& [variable, target] : project.sockets) {
    text += "socket \"$" + variable + "\" at " + StringLiteral(target) + " optional\n";
  }
  if (!project.secrets.empty()) text += "\n# By their names, these hold secrets.\n";
  for (const std::string& name : project.secrets) text += HideRule(name);
  return text + "}\n";
}

std::string Network(const Project& project) {
  if (project.hosts.empty()) return "\n# network { allow \"packages.example.com:443\" }\n";
  std::string text = "\nnetwork {\n";
  for (const auto& [name, host] : project.hosts) {
    text += "allow \"" + name + (host.is_private ? "\" private" : "\"");
    if (host.only_downloads) {
      text += " { GET, HEAD \"/**\"";
      for (const std::string& path : host.posts) text += "; POST \"" + path + "\"";
      text += " }";
    }
    text += "  # " + Printable(host.why) + ".\n";
  }
  if (!project.keys.empty()) text += "\n# The workload holds only a stand-in.\n";
  for (const auto& [variable, key] : project.keys) {
    text += "secret " + variable + " for \"" + key.host + "\" header " + StringLiteral(key.header) +
            "\n";
  }
  std::string refusals;
  for (const auto& [name, tool] : project.unneeded) {
    const auto is_it = [&](const auto& host) { return host.first.starts_with(name + ":"); };
    if (llvm::none_of(project.hosts, is_it))
      refusals += "deny \"" + name + "\" quiet  # " + tool + "\n";
  }
  if (!refusals.empty()) text += "\n# Telemetry and updates, which the tools do without.\n";
  return text + refusals + "}\n";
}

std::string Rest(const Project& project) {
  std::string text =
      "\nresources {\ntime 8h\n"
      "# memory 4GiB; pids 1024  # 'cordon doctor' says whether this host can enforce these.\n}\n";
  std::string rules;
  if (!project.variables.empty())
    rules += "pass " + llvm::join(project.variables, ", ") + "  # To find the tools.\n";
  for (const auto& [name, value] : project.settings) {
    rules += "set " + name + " = " + PlainText(value) + "\n";
  }
  return text + (rules.empty() ? "" : "\nenv {\n" + rules + "}\n") + "}\n";
}

std::string Tests(const Project& project) {
  std::string text =
      "\ntest \"the project can be worked on\" {\nallow write \"./new-file\"\n"
      "allow execute \"/usr/bin/env\"\n}\n"
      "\ntest \"secrets stay out\" {\ndeny read \"./.env\"\ndeny read \"/etc/shadow\"\n";
  for (const std::string& name : project.secrets) {
    if (CanBeWritten(name)) text += "deny read " + StringLiteral("./" + name) + "\n";
  }
  text += "}\n\ntest \"there is no way out\" {\n";
  if (project.parents.contains("std.git")) text += "deny write \"./.git/hooks/pre-commit\"\n";
  text += "deny write \"./.envrc\"\ndeny write \"./.github/workflows/ci.yml\"\n";
  for (const auto& [name, host] : project.hosts) {
    if (host.is_registry && !name.starts_with('*'))
      text += "deny http PUT \"https://" + name + "/package\"\n";
  }
  return text +
         "deny write \"/usr/bin/env\"\ndeny connect \"example.com:443\"\n"
         "deny syscall ptrace\n}\n";
}

}  // namespace

llvm::Expected<std::string> StarterPolicy(const Project& project) {
  const Formatted formatted =
      FormatPolicy("policy", Head(project) + Mounts(project) + Network(project) + Rest(project) +
                                 Tests(project));
  if (!formatted.text) {
    return MakeError("a policy cannot hold a path of this project's or a setting of a tool's:\n" +
                     formatted.diagnostics);
  }
  return *formatted.text;
}

}  // namespace cordon
