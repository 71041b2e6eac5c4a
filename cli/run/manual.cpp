// cordon manual: a man page for each command.
#include <algorithm>
#include <filesystem>
#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "cli/command_tree.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "support/files.h"

namespace cordon::cli::manual_command {
namespace {

constexpr std::string_view kCommonSections = R"(.SH EXIT STATUS
0 is fine.
1 is a finding: a policy's error, a failed test, a wider policy or a failed verification.
2 is wrong usage or unreadable input.
.PP
\fBrun\fR and \fBexec\fR exit as the command did, with 128+N for signal N, 124 at the time limit,
125 if Cordon itself could not go on, and 126 and 127 as a shell does.
.SH ENVIRONMENT
.TP
.B CORDON_HOME
The store, which holds the keys, the journals and the signed records.
Without it, \fI$XDG_STATE_HOME/cordon\fR, or else \fI\(ti/.local/state/cordon\fR.
.SH SEE ALSO
The policy language and the rest of the manual start at \fIshare/doc/cordon/README.md\fR,
under the prefix that Cordon is installed in.
)";

std::string Roff(std::string_view text) {
  std::string roff = text.starts_with('.') ? "\\&" : "";
  bool in_code = false;
  for (const char c : text) {
    if (c == '`') in_code = !in_code;
    roff += c == '`'    ? (in_code ? "\\fB" : "\\fR")
            : c == '\\' ? "\\e"
            : c == '-'  ? "\\-"
            : c == '\'' ? "\\(aq"
            : c == '~'  ? "\\(ti"
                        : std::string(1, c);
  }
  return roff;
}

std::string Usage(const Argument& argument) {
  std::vector<std::string> flags;
  flags.reserve(argument.flags.size());
  for (const std::string& flag : argument.flags) flags.push_back("\\fB" + Roff(flag) + "\\fR");
  std::string usage = llvm::join(flags, ", ");
  if (argument.value.empty()) return usage;
  return usage + (flags.empty() ? "\\fI" : " \\fI") + Roff(argument.value) + "\\fR" +
         (flags.empty() && argument.repeats ? "..." : "");
}

std::string Synopsis(const CommandTree& command, const std::string& words) {
  std::string synopsis = "\\fB" + Roff(words) + "\\fR [\\fIOPTION\\fR...]";
  for (Argument argument : command.arguments) {
    if (argument.flags.size() > 1) argument.flags.resize(1);
    if (argument.is_required) synopsis += " " + Usage(argument);
    if (!argument.is_required && argument.flags.empty()) synopsis += " [" + Usage(argument) + "]";
  }
  if (!command.subcommands.empty()) synopsis += " \\fICOMMAND\\fR ...";
  if (command.takes_command) synopsis += " \\-\\- \\fICOMMAND\\fR...";
  return synopsis;
}

std::string PageName(std::string words) {
  std::ranges::replace(words, ' ', '-');
  return words;
}

llvm::Error WritePages(const CommandTree& command, const std::string& words,
                       const std::string& folder) {
  const std::string name = PageName(words);
  // No date, so that a build can be reproduced.
  std::string page = ".TH " + llvm::StringRef(name).upper() +
                     " 1 \"\" \"Cordon " CORDON_VERSION "\" \"Cordon Manual\"\n.nh\n.SH NAME\n" +
                     name + " \\- " + Roff(command.summary) + "\n.SH SYNOPSIS\n" +
                     Synopsis(command, words) + "\n.SH OPTIONS\n";
  for (const Argument& argument : command.arguments)
    page += ".TP\n" + Usage(argument) + "\n" + Roff(argument.help) + "\n";
  if (!command.subcommands.empty()) page += ".SH COMMANDS\n";
  for (const CommandTree& subcommand : command.subcommands) {
    const std::string longer = words + " " + subcommand.name;
    page += ".TP\n.BR " + Roff(PageName(longer)) + " (1)\n" + Roff(subcommand.summary) + "\n";
    CORDON_TRY(WritePages(subcommand, longer, folder));
  }
  page += ".SH EXAMPLE\n.EX\n" + Roff(ExampleOf(words)) + "\n.EE\n";
  page += name == command.name ? kCommonSections : ".SH SEE ALSO\n.BR cordon (1)\n";
  return ReplaceFile(folder + "/" + name + ".1", page, 0644);
}

llvm::Error WriteManual(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return SysError("create", folder, error.value());
  CORDON_ASSIGN(const CommandTree root, DescribeCommands());
  return WritePages(root, root.name, folder);
}

void Declare(Command& root) {
  const auto folder = std::make_shared<std::string>();
  root.Subcommand("manual", "Write a man page for each command")
      .Option("-o,--output", "DIR", *folder, "The folder for the pages")
      .Required()
      .Action([folder] {
        llvm::Error error = WriteManual(*folder);
        return error ? Fail(std::move(error), kExitUsage) : kExitOk;
      });
}

const Registration kRegistration("manual", Declare);

}  // namespace
}  // namespace cordon::cli::manual_command
