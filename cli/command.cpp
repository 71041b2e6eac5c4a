#include "cli/command.h"

#include <cstdio>
#include <cstring>
#include <map>

#include <CLI/CLI.hpp>
#include <llvm/ADT/StringExtras.h>

#include "cli/command_tree.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/programs.h"
#include "support/text.h"

namespace cordon::cli {

struct Dispatch {
  struct Entry {
    std::function<int()> action;
    std::vector<std::string>* after_dashes = nullptr;
    int usage_status = kExitUsage;
  };
  std::map<const CLI::App*, Entry> entries;
  std::map<const CLI::Option*, std::vector<std::string>> choices;
  CLI::Option* last = nullptr;
};

namespace {

constexpr const char* kSummary =
    "Confines AI agents and other untrusted code, and keeps the evidence.";

constinit const Registration* registrations = nullptr;

// Declares only the command that `word` names, since each declaration slows start-up. Without a
// word, declares all of them.
void DeclareCommands(std::optional<std::string_view> word, CLI::App& app, Dispatch& dispatch) {
  app.set_version_flag("--version", "cordon " CORDON_VERSION);
  std::map<std::string_view, const Registration*> by_path;
  for (const Registration* each = registrations; each != nullptr; each = each->next) {
    by_path[each->path] = each;
  }
  for (const auto& [path, registration] : by_path) {
    const std::string_view first = path.substr(0, path.find(' '));
    if (word && first != word) continue;
    Command parent(first == path ? app : *app.get_subcommand(std::string(first)), dispatch);
    registration->declarer(parent);
  }
}

CLI::App& Chosen(CLI::App& app) {
  const std::vector<CLI::App*> parsed = app.get_subcommands();
  return parsed.empty() ? app : Chosen(*parsed.front());
}

std::string FullName(const CLI::App& app) {
  const CLI::App* const parent = app.get_parent();
  return parent == nullptr ? app.get_name() : FullName(*parent) + " " + app.get_name();
}

// Why a command that only groups others was given none of them.
std::string ExplainMissingSubcommand(const CommandTree& command,
                                     const std::vector<std::string>& words) {
  std::vector<std::string_view> names;
  std::string list;
  for (const CommandTree& subcommand : command.subcommands) {
    names.emplace_back(subcommand.name);
    list += (list.empty() ? "" : ", ") + subcommand.name;
  }
  if (words.empty()) return "expected a command: " + list;
  const std::optional<std::string_view> nearest = Nearest(words.front(), names);
  return "unknown command " + Quoted(words.front()) +
         (nearest ? "; did you mean " + Quoted(*nearest) + "?" : "; the commands are " + list);
}

CommandTree Describe(const CLI::App& app, Dispatch& dispatch) {
  CommandTree tree{.name = app.get_name(),
                   .summary = app.get_description(),
                   .takes_command = dispatch.entries[&app].after_dashes != nullptr};
  for (const CLI::Option* const option : app.get_options()) {
    Argument argument{.help = option->get_description(),
                      .choices = dispatch.choices[option],
                      .is_required = option->get_required(),
                      .repeats = option->get_items_expected_max() > 1};
    for (const std::string& name : option->get_snames()) argument.flags.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) argument.flags.push_back("--" + name);
    if (argument.flags.empty()) {
      argument.value = option->get_name();
    } else if (option->get_items_expected_max() > 0) {
      argument.value = argument.choices.empty() ? option->get_type_name()
                                                : CLI::detail::join(argument.choices, "|");
    }
    tree.arguments.push_back(std::move(argument));
  }
  for (const CLI::App* const subcommand : app.get_subcommands({}))
    tree.subcommands.push_back(Describe(*subcommand, dispatch));
  return tree;
}

CommandTree DescribeOwnCommands() {
  CLI::App app(kSummary, "cordon");
  Dispatch dispatch;
  DeclareCommands(std::nullopt, app, dispatch);
  return Describe(app, dispatch);
}

// Executes the program that has the command. Returns only if there is none, or if it cannot be
// executed.
llvm::Error HandOver(std::string_view word, char** argv) {
  CORDON_ASSIGN(const std::vector<Program> programs, ReadPrograms());
  for (const Program& program : programs) {
    if (std::ranges::count(program.commands, word, &CommandTree::name) > 0)
      return Execute(program, argv);
  }
  return llvm::Error::success();
}

// Prints the help of a command, or else what is wrong with how it was used.
int Explain(const CLI::App& command, Dispatch& dispatch, std::optional<std::string> problem) {
  llvm::Expected<CommandTree> tree =
      command.get_parent() == nullptr ? DescribeCommands() : Describe(command, dispatch);
  if (!tree) return Fail(tree.takeError(), kExitUsage);
  if (!problem) {
    std::fputs(HelpText(*tree, FullName(command)).c_str(), stdout);
    return kExitOk;
  }
  const Dispatch::Entry& entry = dispatch.entries[&command];
  if (!entry.action) problem = ExplainMissingSubcommand(*tree, command.remaining());
  return Fail(MakeError(*problem + "\nSee '" + FullName(command) + " --help'."),
              entry.usage_status);
}

}  // namespace

llvm::Expected<CommandTree> DescribeCommands() {
  CommandTree root = DescribeOwnCommands();
  CORDON_ASSIGN(const std::vector<Program> programs, ReadPrograms());
  for (const Program& program : programs)
    std::ranges::copy(program.commands, std::back_inserter(root.subcommands));
  std::ranges::sort(root.subcommands, {}, &CommandTree::name);
  return root;
}

int Fail(llvm::Error error, int status) {
  llvm::handleAllErrors(std::move(error), [](const llvm::ErrorInfoBase& info) {
    std::fprintf(stderr, "cordon: error: %s\n", info.message().c_str());
  });
  return status;
}

Command Command::Subcommand(const std::string& name, const std::string& help) {
  app_->require_subcommand(0, 1);
  CLI::App& subcommand = *app_->add_subcommand(name, help);
  return {subcommand, *dispatch_};
}

Command& Command::Flag(const std::string& names, bool& value, const std::string& help) {
  dispatch_->last = app_->add_flag(names, value, help);
  return *this;
}

Command& Command::Option(const std::string& names, const std::string& placeholder,
                         std::string& value, const std::string& help) {
  // An unset shell variable must not be mistaken for an omitted option.
  const auto refuse_empty = [](const std::string& text) {
    return std::string(text.empty() ? "the value is empty" : "");
  };
  dispatch_->last =
      app_->add_option(names, value, help)->type_name(placeholder)->check(refuse_empty);
  return *this;
}

Command& Command::Choice(const std::string& names, const std::vector<std::string>& choices,
                         std::string& value, const std::string& help) {
  Option(names, llvm::join(choices, "|"), value, help);
  dispatch_->last->check(CLI::IsMember(choices).description(""));
  dispatch_->choices[dispatch_->last] = choices;
  return *this;
}

Command& Command::Repeated(const std::string& names, const std::string& placeholder,
                           std::vector<std::string>& values, const std::string& help) {
  dispatch_->last =
      app_->add_option(names, values, help)->type_name(placeholder)->allow_extra_args(false);
  return *this;
}

Command& Command::List(const std::string& names, const std::string& placeholder,
                       std::vector<std::string>& values, const std::string& help) {
  Repeated(names, placeholder, values, help);
  dispatch_->last->delimiter(',');
  return *this;
}

Command& Command::Positional(const std::string& name, std::string& value, const std::string& help) {
  return Option(name, "", value, help);
}

Command& Command::Positionals(const std::string& name, std::vector<std::string>& values,
                              const std::string& help) {
  dispatch_->last = app_->add_option(name, values, help)->type_name("");
  return *this;
}

Command& Command::AfterDashes(std::vector<std::string>& words) {
  dispatch_->entries[app_].after_dashes = &words;
  return *this;
}

Command& Command::Required() {
  dispatch_->last->required();
  return *this;
}

Command& Command::UsageStatus(int status) {
  dispatch_->entries[app_].usage_status = status;
  return *this;
}

void Command::Action(std::function<int()> action) {
  dispatch_->entries[app_].action = std::move(action);
}

Registration::Registration(std::string_view words, void (*declare)(Command& parent))
    : path(words), declarer(declare), next(std::exchange(registrations, this)) {}

int Main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == "--write-commands") {
    llvm::Error error = WriteCommands(DescribeOwnCommands().subcommands, argv[2]);
    return error ? Fail(std::move(error), kExitUsage) : kExitOk;
  }
  CLI::App app(kSummary, "cordon");
  Dispatch dispatch;
  char** const word = std::find_if(argv + 1, argv + argc, [](char* each) { return *each != '-'; });
  const std::string_view name = word < argv + argc ? *word : "";
  DeclareCommands(name, app, dispatch);
  if (!name.empty() && app.get_subcommands({}).empty()) {
    if (llvm::Error error = HandOver(name, argv)) return Fail(std::move(error), kExitUsage);
  }

  // CLI11 would read "[a,b]" as a list, so it never sees the words of a workload's command.
  for (const auto& [command, entry] : dispatch.entries) {
    if (entry.after_dashes == nullptr) continue;
    const int depth = command->get_parent() == &app ? 1 : 2;
    if (argc <= depth || command->get_name() != argv[depth]) continue;
    if (depth == 2 && command->get_parent()->get_name() != argv[1]) continue;
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    if (dashes != end) entry.after_dashes->assign(dashes + 1, end);
    argc = static_cast<int>(dashes - argv);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return Explain(Chosen(app), dispatch, std::nullopt);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return Explain(Chosen(app), dispatch, Printable(error.what()));
  }
  const Dispatch::Entry& entry = dispatch.entries[&Chosen(app)];
  if (!entry.action) return Explain(Chosen(app), dispatch, "");
  const int status = entry.action();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return Fail(SysError("write", "standard output"), kExitUsage);
  }
  return status;
}

}  // namespace cordon::cli
