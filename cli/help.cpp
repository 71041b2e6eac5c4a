#include "cli/help.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/error.h"

namespace cordon::cli {
namespace {

struct Task {
  std::string_view heading;
  std::string_view commands;
};

// A test fails if a command is missing from this table or the next.
constexpr Task kTasks[] = {
    {"Write a policy", "init learn fix import check fmt lsp"},
    {"Review and ship a policy", "test explain diff compile sign verify"},
    {"Run under a policy",
     "run exec signal cp mcp serve approve reload stop snapshot changes kept"},
    {"Review what ran", "audit key"},
    {"Set up a host", "doctor vm manual complete"},
};

// A command's example is the first that starts with its words.
constexpr std::string_view kExamples[] = {
    "cordon run -p agent.cordon -- make test",
    "cordon approve",
    "cordon audit query --run last --verdict deny",
    "cordon audit bundle last -o evidence",
    "cordon audit export --since 1d",
    "cordon audit prune --before 90d --dry-run",
    "cordon audit replay -p tighter.cordon --since 1w",
    "cordon audit report last -o report.html",
    "cordon audit runs --since yesterday",
    "cordon audit ship --to https://clickhouse.example.com:8443",
    "cordon audit show last",
    "cordon audit sql 'SELECT kind, count(*) FROM events GROUP BY kind'",
    "cordon audit tail --verdict deny",
    "cordon audit verify",
    "cordon changes diff last",
    "cordon changes apply last",
    "cordon changes discard last",
    "cordon changes list last",
    "cordon check agent.cordon",
    "cordon compile agent.cordon --target bpf -o bundle",
    "cordon complete -- audit q",
    "cordon cp src last:/tmp",
    "cordon diff before.cordon agent.cordon",
    "cordon doctor",
    "cordon exec last --time 1m30s -- make test",
    "cordon explain agent.cordon read ~/.ssh/id_ed25519",
    "cordon fix last --apply 1,3",
    "cordon fmt agent.cordon",
    "cordon import seccomp.json",
    "cordon init",
    "cordon kept list",
    "cordon kept clear ~/.cache/go-build",
    "cordon key show",
    "cordon key generate -o release",
    "cordon key list",
    "cordon key rotate",
    "cordon learn -- make test",
    "cordon lsp",
    "cordon manual -o man1",
    "cordon mcp -p agent.cordon --keep-state",
    "cordon reload last -p agent.cordon",
    "cordon serve -p agent.cordon --pool 4",
    "cordon sign bundle --expires 90d",
    "cordon signal last 3 INT",
    "cordon snapshot save last --name ready",
    "cordon snapshot list",
    "cordon snapshot prune --before 7d",
    "cordon snapshot remove ready",
    "cordon snapshot rollback last ready",
    "cordon snapshot verify ready",
    "cordon stop last",
    "cordon test agent.cordon",
    "cordon verify bundle",
    "cordon vm prepare",
    "cordon vm boot bundle -- make test",
    "cordon vm show",
};

std::string HelpRow(const std::string& name, const std::string& meaning, size_t width) {
  const std::string gap = name.size() < width ? std::string(width - name.size(), ' ')
                                              : "\n" + std::string(width + 2, ' ');
  return "  " + name + gap + meaning + "\n";
}

std::string ArgumentRows(const CommandTree& command, bool flags) {
  constexpr size_t kNameWidth = 28;
  std::string rows;
  for (const Argument& argument : command.arguments) {
    if (argument.flags.empty() == flags) continue;
    std::string name = llvm::join(argument.flags, ",");
    if (!argument.value.empty()) name += (flags ? " " : "") + argument.value;
    if (argument.repeats) name += flags ? " ..." : "...";
    const char* const need = flags && argument.is_required ? " (required)" : "";
    rows += HelpRow(name, argument.help + need, kNameWidth);
  }
  return rows;
}

std::string UsageLine(const CommandTree& command, const std::string& words) {
  std::string line = words + " [OPTION...]";
  for (const Argument& argument : command.arguments) {
    const std::string value = argument.value + (argument.repeats ? "..." : "");
    if (argument.flags.empty()) {
      line += argument.is_required ? " " + value : " [" + value + "]";
    } else if (argument.is_required) {
      line += " " + argument.flags.front() + " " + value;
    }
  }
  if (!command.subcommands.empty()) line += " COMMAND ...";
  return command.takes_command ? line + " -- COMMAND..." : line;
}

std::string CommandRows(const CommandTree& command, bool by_task) {
  constexpr size_t kNameWidth = 11;
  std::string rows;
  if (!by_task) {
    for (const CommandTree& each : command.subcommands)
      rows += HelpRow(each.name, each.summary, kNameWidth);
    return rows.empty() ? "" : "\nCommands:\n" + rows;
  }
  for (const Task& task : kTasks) {
    rows += "\n" + std::string(task.heading) + ":\n";
    for (const llvm::StringRef name : llvm::split(task.commands, " ")) {
      const auto each = std::ranges::find(command.subcommands, name.str(), &CommandTree::name);
      CORDON_CHECK(each != command.subcommands.end(), "a task lists only commands that exist");
      rows += HelpRow(each->name, each->summary, kNameWidth);
    }
  }
  return rows;
}

}  // namespace

std::string_view ExampleOf(std::string_view words) {
  const auto* const example = std::ranges::find_if(kExamples, [words](std::string_view line) {
    return line == words || line.starts_with(std::string(words) + " ");
  });
  return example == std::end(kExamples) ? "" : *example;
}

std::string HelpText(const CommandTree& command, const std::string& words) {
  std::string text = command.summary + "\nUsage: " + UsageLine(command, words) + "\n";
  text += CommandRows(command, /*by_task=*/words == command.name);
  if (const std::string rows = ArgumentRows(command, /*flags=*/false); !rows.empty())
    text += "\nArguments:\n" + rows;
  text += "\nOptions:\n" + ArgumentRows(command, /*flags=*/true);
  return text + "\nExample:\n  " + std::string(ExampleOf(words)) + "\n";
}

}  // namespace cordon::cli
