// cordon fmt: rewrites policies in the standard layout.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "compiler/format/format.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::cli::fmt_command {
namespace {

struct Arguments {
  std::vector<std::string> files;
  bool check = false;
};

// Not through /dev/stdin, which cannot be opened when an editor hands us a socket.
llvm::Expected<std::string> ReadInput() {
  std::string bytes(kMaxFormattedBytes + 1, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stdin));
  if (std::ferror(stdin) != 0) return SysError("read", "standard input");
  if (bytes.size() > kMaxFormattedBytes) return MakeError("the input is past the limit of 1 MiB");
  return bytes;
}

llvm::Expected<int> FormatFile(const std::string& path, bool check) {
  const bool piped = path == "-";
  const std::string name = piped ? "<stdin>" : path;
  CORDON_ASSIGN(const std::string bytes, piped ? ReadInput() : ReadFile(path, kMaxFormattedBytes));
  const Formatted formatted = FormatPolicy(name, bytes);
  std::fputs(formatted.diagnostics.c_str(), stderr);
  if (!formatted.text) return kExitFinding;
  if (piped && !check) {
    CORDON_TRY(WriteAll(STDOUT_FILENO, *formatted.text, "standard output"));
  } else if (*formatted.text != bytes && check) {
    const auto differs = std::ranges::mismatch(bytes, *formatted.text).in1;
    std::printf("%s:%td: not formatted; run 'cordon fmt'\n", Printable(name).c_str(),
                std::count(bytes.begin(), differs, '\n') + 1);
    return kExitFinding;
  } else if (*formatted.text != bytes) {
    CORDON_TRY(RewritePolicyFile(path, *formatted.text));
  }
  return kExitOk;
}

int Format(const Arguments& arguments) {
  int worst = kExitOk;
  for (const std::string& path : arguments.files) {
    llvm::Expected<int> status = FormatFile(path, arguments.check);
    worst = std::max(worst, status ? *status : Fail(status.takeError(), kExitUsage));
  }
  return worst;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("fmt", "Lay out policy files in place, keeping their comments")
      .Positionals("FILE", arguments->files, "Policy files; '-' is standard input to output")
      .Required()
      .Flag("--check", arguments->check, "Change nothing; exit 1 if a file is not formatted")
      .Action([arguments] { return Format(*arguments); });
}

const Registration kRegistration("fmt", Declare);

}  // namespace
}  // namespace cordon::cli::fmt_command
