// cordon complete: the back end of the shell completion scripts in packaging/. It prints one word
// per line, with a tab and a description. Or it prints ":files" or ":command" to request the
// shell's own list.
#include <algorithm>
#include <cstdio>
#include <memory>

#include "cli/command_tree.h"
#include "cli/commands.h"
#include "runtime-enforcer/services/control/control_client.h"

namespace cordon::cli::complete_command {
namespace {

const Argument* FindFlag(const CommandTree& command, const std::string& word) {
  const auto found = std::ranges::find_if(command.arguments, [&](const Argument& argument) {
    return std::ranges::count(argument.flags, word) > 0;
  });
  return found == command.arguments.end() ? nullptr : &*found;
}

const Argument* FindPositional(const CommandTree& command, size_t index) {
  for (const Argument& argument : command.arguments) {
    if (argument.flags.empty() && (argument.repeats || index-- == 0)) return &argument;
  }
  return nullptr;
}

void Offer(const std::string& word, const std::string& meaning, const std::string& start) {
  if (word.starts_with(start)) std::printf("%s\t%s\n", word.c_str(), meaning.c_str());
}

void OfferValues(const Argument& argument, const std::string& start) {
  for (const std::string& choice : argument.choices) Offer(choice, "", start);
  if (argument.value == "RUN" || std::ranges::count(argument.flags, "--run") > 0) {
    Offer("last", "The newest run", start);
    const auto runs = ToOptional(enforcer::LiveRuns::Find());
    if (!runs) return;
    for (const std::string& id : runs->ids()) Offer(id, "Running", start);
  } else if (argument.choices.empty()) {
    std::puts(":files");
  }
}

// The last of `words` is being typed, and may be empty.
void Complete(const CommandTree& root, std::vector<std::string> words) {
  const std::string start = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  const CommandTree* command = &root;
  const Argument* awaiting = nullptr;
  size_t positionals = 0;
  for (const std::string& word : words) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    if (word == "--") {
      std::puts(command->takes_command && &word == &words.back() ? ":command" : ":files");
      return;
    }
    const auto subcommand = std::ranges::find(command->subcommands, word, &CommandTree::name);
    if (subcommand != command->subcommands.end()) {
      command = &*subcommand;
    } else if (const Argument* const flag = FindFlag(*command, word)) {
      awaiting = flag->value.empty() ? nullptr : flag;
    } else if (!word.starts_with('-')) {
      ++positionals;
    }
  }
  if (awaiting != nullptr) return OfferValues(*awaiting, start);
  if (!start.starts_with('-')) {
    for (const CommandTree& each : command->subcommands) Offer(each.name, each.summary, start);
    if (!command->subcommands.empty()) return;
    if (const Argument* const positional = FindPositional(*command, positionals))
      return OfferValues(*positional, start);
  }
  for (const Argument& argument : command->arguments) {
    for (const std::string& flag : argument.flags) Offer(flag, argument.help, start);
  }
}

void Declare(Command& root) {
  const auto words = std::make_shared<std::vector<std::string>>();
  root.Subcommand("complete", "For a shell: list how the last word after -- may go on")
      .AfterDashes(*words)
      .Action([words] {
        llvm::Expected<CommandTree> tree = DescribeCommands();
        if (!tree) return Fail(tree.takeError(), kExitUsage);
        Complete(*tree, *words);
        return kExitOk;
      });
}

const Registration kRegistration("complete", Declare);

}  // namespace
}  // namespace cordon::cli::complete_command
