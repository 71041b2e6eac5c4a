// cordon lsp: a language server on standard input and output.
#include <unistd.h>

#include <memory>

#include "cli/commands.h"
#include "compiler/lsp/server.h"

namespace cordon::cli::lsp_command {
namespace {

void Declare(Command& root) {
  const auto stdio = std::make_shared<bool>();
  root.Subcommand("lsp", "Serve an editor by the Language Server Protocol")
      .Flag("--stdio", *stdio, "Changes nothing; some editors pass it")
      .Action([stdio] {
        llvm::Expected<bool> shut_down = lsp::Serve(stdin, STDOUT_FILENO);
        if (!shut_down) return Fail(shut_down.takeError(), kExitUsage);
        return *shut_down ? kExitOk : kExitFinding;
      });
}

const Registration kRegistration("lsp", Declare);

}  // namespace
}  // namespace cordon::cli::lsp_command
