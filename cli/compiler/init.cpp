// cordon init: a first policy for the project in the current folder.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "cli/commands.h"
#include "compiler/init/starter_policy.h"
#include "compiler/init/tools.h"
#include "support/files.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::cli::init_command {
namespace {

struct InitFlags {
  std::string path = "agent.cordon";
  std::vector<std::string> agents;
  std::vector<std::string> tools;
  bool no_registries = false;
};

std::string Known(bool agents) {
  std::string names;
  for (const KnownTool& tool : KnownTools()) {
    if (tool.IsAgent() == agents) names += (names.empty() ? "" : ", ") + tool.name;
  }
  return names;
}

llvm::Error CheckNames(const std::vector<std::string>& names, bool agents) {
  for (const std::string& name : names) {
    if (const std::string known = Known(agents); llvm::is_contained(llvm::split(known, ", "), name))
      continue;
    return MakeError(std::string(agents ? "--agent" : "--with") + " does not know " + Quoted(name) +
                     "; it takes " + Known(agents));
  }
  return llvm::Error::success();
}

llvm::Error Init(const InitFlags& flags) {
  const std::string& path = flags.path;
  CORDON_TRY(CheckNames(flags.agents, /*agents=*/true));
  CORDON_TRY(CheckNames(flags.tools, /*agents=*/false));
  std::vector<std::string> wanted = flags.agents;
  wanted.insert(wanted.end(), flags.tools.begin(), flags.tools.end());
  CORDON_ASSIGN(Project project, SurveyProject(".", wanted));
  if (flags.no_registries)
    std::erase_if(project.hosts, [](const auto& host) { return host.second.is_registry; });
  CORDON_ASSIGN(const std::string text, StarterPolicy(project));
  for (const std::string& note : project.notes)
    std::fprintf(stderr, "cordon: %s\n", Printable(note).c_str());
  if (path == "-") return WriteAll(STDOUT_FILENO, text, "standard output");

  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno == EEXIST) {
    return MakeError(Quoted(path) +
                     " exists already; name another file with -o, or print the "
                     "policy with '-o -'");
  }
  if (!file) return SysError("create", path);
  if (llvm::Error error = WriteAll(file.get(), text, path)) {
    ::unlink(path.c_str());
    return error;
  }
  const std::string name = Printable(path);
  std::printf("Wrote %s. Read it, and then try:\n  cordon test %s\n  cordon run -p %s -- %s\n",
              name.c_str(), name.c_str(), name.c_str(),
              project.agent.empty() ? "sh" : project.agent.c_str());
  return llvm::Error::success();
}

void Declare(Command& root) {
  const auto flags = std::make_shared<InitFlags>();
  root.Subcommand("init", "Write a first policy, with tests, for the project in this folder")
      .List("--agent", "NAME", flags->agents, "An agent to run: " + Known(/*agents=*/true))
      .List("--with", "NAME", flags->tools,
            "A tool to add, whatever the folder holds: " + Known(/*agents=*/false))
      .Flag("--no-registries", flags->no_registries, "Allow no downloads of packages")
      .Option("-o,--output", "FILE", flags->path,
              "Where to write it; '-' prints it (default: agent.cordon)")
      .Action([flags] {
        llvm::Error error = Init(*flags);
        return error ? Fail(std::move(error), kExitUsage) : kExitOk;
      });
}

const Registration kRegistration("init", Declare);

}  // namespace
}  // namespace cordon::cli::init_command
