// cordon kept: lists and clears the folders that `keep` rules have made.
#include <cstdio>
#include <memory>

#include <llvm/ADT/STLExtras.h>

#include "audit/journal/json_writer.h"
#include "audit/review/table.h"
#include "audit/store/layout.h"
#include "cli/commands.h"
#include "runtime-enforcer/services/keep/kept_folder.h"
#include "support/accounts.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::cli::kept_command {
namespace {

using enforcer::KeptFolder;

struct KeptFlags {
  std::vector<std::string> names;
  bool all = false;
  std::string format = "text";
};

// A shell has usually expanded the `~` of a target.
bool IsNamed(const KeptFolder& folder, const std::string& name) {
  const std::string& target = folder.owner.target;
  const std::string path = Normalised(name);
  return path == Normalised(target) ||
         (target.starts_with('~') && path == Normalised(HomeFolder() + target.substr(1)));
}

// This project's folders, unless an id or --all says otherwise.
llvm::Expected<std::vector<KeptFolder>> Select(const std::string& store, const KeptFlags& flags) {
  CORDON_ASSIGN(std::vector<KeptFolder> folders, enforcer::ListKeptFolders(store));
  CORDON_ASSIGN(const std::string here, RealPath("."));
  const auto is_in_scope = [&](const KeptFolder& folder) {
    return flags.all || folder.owner.project == here;
  };
  const auto matches = [&](const KeptFolder& folder, const std::string& name) {
    return folder.id == name || (is_in_scope(folder) && IsNamed(folder, name));
  };
  for (const std::string& name : flags.names) {
    if (llvm::any_of(folders, [&](const KeptFolder& each) { return matches(each, name); }))
      continue;
    return MakeError("no kept folder here is called " + Quoted(name) +
                     "; `cordon kept list --all` shows those of every project");
  }
  std::erase_if(folders, [&](const KeptFolder& folder) {
    if (flags.names.empty()) return !is_in_scope(folder);
    return llvm::none_of(flags.names, [&](const auto& name) { return matches(folder, name); });
  });
  return folders;
}

void PrintJson(const KeptFolder& folder, uint64_t bytes) {
  std::string line;
  audit::JsonWriter(line)
      .BeginObject()
      .String("id", folder.id)
      .String("target", folder.owner.target)
      .String("policy", folder.owner.policy)
      .String("policy_file", folder.owner.policy_file)
      .String("project", folder.owner.project)
      .StringMap("params", folder.owner.params)
      .Number("bytes", static_cast<int64_t>(bytes))
      .String("last_used", audit::FormatTime(folder.last_used))
      .EndObject();
  std::puts(line.c_str());
}

llvm::Error List(const std::string& store, const std::vector<KeptFolder>& folders,
                 const KeptFlags& flags) {
  audit::Table table(stdout, {"ID", "SIZE", "USED", "POLICY", "TARGET", "PROJECT"});
  for (const KeptFolder& folder : folders) {
    const uint64_t bytes = enforcer::KeptBytes(store, folder.id);
    if (flags.format == "json") {
      PrintJson(folder, bytes);
      continue;
    }
    const uint64_t unit = bytes < (10 << 20) ? 1 << 10 : 1 << 20;
    table.Add({folder.id, SizeText(bytes / unit * unit),
               audit::DateOf(audit::FormatTime(folder.last_used)), folder.owner.policy,
               folder.owner.target, folder.owner.project});
  }
  table.Flush();
  return llvm::Error::success();
}

llvm::Error Clear(const std::string& store, const std::vector<KeptFolder>& folders,
                  const KeptFlags& /*flags*/) {
  llvm::Error errors = llvm::Error::success();
  for (const KeptFolder& folder : folders) {
    if (llvm::Error error = enforcer::ClearKeptFolder(store, folder)) {
      errors = llvm::joinErrors(std::move(errors), std::move(error));
    } else {
      std::printf("cleared %s (%s)\n", Printable(folder.owner.target).c_str(), folder.id.c_str());
    }
  }
  return errors;
}

llvm::Error WithFolders(const KeptFlags& flags, decltype(List)* action) {
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  CORDON_ASSIGN(const std::vector<KeptFolder> folders, Select(store, flags));
  if (folders.empty())
    std::fprintf(stderr, "cordon: nothing is kept%s\n", flags.all ? "" : " for this project");
  return action(store, folders, flags);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<KeptFlags>();
  Command kept = root.Subcommand("kept", "List and clear the folders that `keep` has made");
  const auto declare = [&](const char* name, const char* help, decltype(List)* action) {
    Command command = kept.Subcommand(name, help);
    command.Positionals("FOLDER", flags->names, "A target as the policy names it, or an id")
        .Flag("--all", flags->all, "Those of every project, and not only of the current folder")
        .Action([flags, action] {
          llvm::Error error = WithFolders(*flags, action);
          return error ? Fail(std::move(error), kExitUsage) : kExitOk;
        });
    return command;
  };
  declare("list", "List this project's kept folders, with their sizes", List)
      .Choice("--format", {"text", "json"}, flags->format, "json is one object on each line");
  declare("clear", "Remove them, so that the next run starts with empty ones", Clear);
}

const Registration kRegistration("kept", Declare);

}  // namespace
}  // namespace cordon::cli::kept_command
