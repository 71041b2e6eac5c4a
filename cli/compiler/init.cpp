// cordon init: a first policy for the project in the current folder.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "compiler/init/starter_policy.h"
#include "support/files.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::cli::init_command {
namespace {

llvm::Error Init(const std::string& path) {
  CORDON_ASSIGN(const Project project, SurveyProject("."));
  CORDON_ASSIGN(const std::string text, StarterPolicy(project));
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
  std::printf("Wrote %s. Read it, and then try:\n  cordon test %s\n  cordon run -p %s -- sh\n",
              name.c_str(), name.c_str(), name.c_str());
  return llvm::Error::success();
}

void Declare(Command& root) {
  const auto path = std::make_shared<std::string>("agent.cordon");
  root.Subcommand("init", "Write a first policy, with tests, for the project in this folder")
      .Option("-o,--output", "FILE", *path,
              "Where to write it; '-' prints it (default: agent.cordon)")
      .Action([path] {
        llvm::Error error = Init(*path);
        return error ? Fail(std::move(error), kExitUsage) : kExitOk;
      });
}

const Registration kRegistration("init", Declare);

}  // namespace
}  // namespace cordon::cli::init_command
