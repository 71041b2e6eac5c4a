#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "audit/journal/json_writer.h"
#include "audit/verify/catalog.h"
#include "cli/commands.h"
#include "runtime-enforcer/services/overlay/apply.h"
#include "runtime-enforcer/services/overlay/diff.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::cli::changes_command {
namespace {

namespace fs = std::filesystem;
using overlay::ChangeSet;
using overlay::OutsideLinks;
using overlay::Reviewed;

struct ChangesFlags {
  std::string run;
  std::vector<std::string> paths;
  std::vector<std::string> except;
  std::string format = "text";
  bool skip_refused = false;
  bool allow_outside_links = false;
};

void Print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

llvm::Expected<std::string> Store() {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  return audit::Exists(location) ? RealPath(location) : location;
}

// A run that was pruned from the store may still have changes, so a whole id needs no catalog.
llvm::Expected<std::string> FindFolder(const std::string& name) {
  CORDON_ASSIGN(const std::string store, Store());
  CORDON_ASSIGN(const std::vector<std::string> kept, overlay::KeptRuns(store));
  std::string id = name;
  if (!llvm::is_contained(kept, id)) {
    CORDON_ASSIGN(const audit::Catalog catalog, audit::ReadCatalog(store));
    CORDON_ASSIGN(const audit::CatalogRun* const run, audit::FindRun(catalog, name));
    id = run->id;
  }
  return overlay::ChangesFolder(store) + "/" + id;
}

// Relative to the current folder where it lies beneath that.
std::string Shown(const std::string& path) {
  std::error_code error;
  const std::string here = fs::current_path(error);
  const bool beneath = !error && path != here && IsWithin(path, here);
  return beneath ? fs::path(path).lexically_relative(here).string() : path;
}

llvm::Expected<std::vector<std::string>> HostPaths(const std::vector<std::string>& words,
                                                   const ChangeSet& set) {
  std::vector<std::string> paths;
  for (const std::string& word : words) {
    const auto is_changed = [&](const std::string& path) {
      return std::ranges::any_of(
          set.changes, [&](const overlay::Change& change) { return IsWithin(change.path, path); });
    };
    std::error_code error;
    std::string path = fs::absolute(word, error).lexically_normal();
    if (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (!is_changed(path)) path = fs::weakly_canonical(path, error);
    if (error || word.empty() || !is_changed(path))
      return MakeError("the run changed nothing at " + Quoted(word) + "; name it as the host does");
    paths.push_back(std::move(path));
  }
  return paths;
}

std::string TextLine(const Reviewed& item) {
  const overlay::Change& change = *item.change;
  const overlay::FileState& state = change.after.exists() ? change.after : change.before;
  std::string line(change.Name());
  line.resize(10, ' ');
  line += Printable(Shown(change.path)) + (state.is_folder() ? "/" : "");
  if (change.after.type == overlay::FileState::Type::kLink) line += " -> " + Printable(state.text);
  if (item.done) return line + "  (applied)\n";
  if (!item.refusal.empty()) return line + "  (refused: " + item.refusal + ")\n";
  const bool same_type = change.before.type == change.after.type;
  if (item.wanted.mode != change.after.mode || (same_type && change.before.mode != state.mode)) {
    std::array<char, 64> mode{};
    std::snprintf(mode.data(), mode.size(),
                  item.wanted.mode == state.mode ? "  (mode %o)" : "  (mode %o, not %o)",
                  item.wanted.mode, state.mode);
    line += mode.data();
  }
  return line + "\n";
}

std::string JsonLine(const Reviewed& item) {
  const overlay::Change& change = *item.change;
  const overlay::FileState& state = change.after.exists() ? change.after : change.before;
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().String("change", change.Name()).String("path", change.path);
  json.String("type", TypeName(state.type)).StringUnlessEmpty("digest", change.after.digest);
  if (change.after.exists()) json.Number("mode", item.wanted.mode);
  if (change.after.type == overlay::FileState::Type::kLink) json.String("link", state.text);
  json.Bool("applied", item.done).StringUnlessEmpty("refused", item.refusal).EndObject();
  return line + "\n";
}

llvm::Expected<int> ListRuns(const ChangesFlags& flags) {
  CORDON_ASSIGN(const std::string store, Store());
  CORDON_ASSIGN(const std::vector<std::string> kept, overlay::KeptRuns(store));
  for (const std::string& id : kept)
    Print(flags.format == "json" ? R"({"run":")" + id + "\"}\n" : id + "\n");
  return kExitOk;
}

llvm::Expected<int> List(const ChangesFlags& flags, const ChangeSet& /*set*/,
                         const std::vector<Reviewed>& items) {
  for (const Reviewed& item : items)
    Print(flags.format == "json" ? JsonLine(item) : TextLine(item));
  return kExitOk;
}

// For a terminal: the workload wrote these lines, and could move the cursor to hide one.
std::string Tamed(llvm::StringRef patch) {
  std::string text;
  while (!patch.empty()) {
    const size_t end = std::min(patch.find_first_of("\n\t\\"), patch.size());
    text += Printable(patch.take_front(end)) + patch.substr(end, 1).str();
    patch = patch.substr(end + 1);
  }
  return text;
}

llvm::Expected<int> Diff(const ChangesFlags& /*flags*/, const ChangeSet& set,
                         const std::vector<Reviewed>& items) {
  for (const Reviewed& item : items) {
    if (item.done) continue;
    const std::string name = llvm::StringRef(Shown(item.change->path)).ltrim('/').str();
    CORDON_ASSIGN(const std::string patch, overlay::Patch(set, item, name));
    Print(::isatty(STDOUT_FILENO) == 1 ? Tamed(patch) : patch);
  }
  return kExitOk;
}

size_t ReportRefusals(const std::vector<Reviewed>& items) {
  constexpr size_t kMaxLines = 20;
  size_t refused = 0;
  size_t lines = 0;
  std::string last = "/nothing";
  for (const Reviewed& item : items) {
    if (item.refusal.empty()) continue;
    ++refused;
    if (IsWithin(item.change->path, last) || ++lines > kMaxLines) continue;
    last = item.change->path;
    std::fprintf(stderr, "cordon: refused %s: %s\n", Quoted(Shown(last)).c_str(),
                 item.refusal.c_str());
  }
  if (lines > kMaxLines) std::fprintf(stderr, "cordon: and %zu more\n", lines - kMaxLines);
  return refused;
}

llvm::Expected<int> Apply(const ChangesFlags& flags, const ChangeSet& set,
                          const std::vector<Reviewed>& items) {
  const size_t refused = ReportRefusals(items);
  if (refused > 0 && !flags.skip_refused)
    return Fail(MakeError("nothing was applied; --skip-refused applies the rest"), kExitFinding);
  CORDON_TRY(overlay::Apply(set, items));
  for (const Reviewed& item : items) {
    if (!item.done && item.refusal.empty()) Print(TextLine(item));
  }
  CORDON_ASSIGN(const std::vector<Reviewed> all, overlay::Review(set, {}, OutsideLinks::kRefuse));
  if (std::ranges::all_of(all, &Reviewed::done)) CORDON_TRY(overlay::Discard(set));
  return kExitOk;
}

llvm::Expected<int> WithChanges(const ChangesFlags& flags, decltype(List)* action) {
  CORDON_ASSIGN(const std::string folder, FindFolder(flags.run));
  if (!audit::Exists(folder)) {
    std::fprintf(stderr, "cordon: run %s has no changes, or they were applied or discarded\n",
                 fs::path(folder).filename().c_str());
    return kExitOk;
  }
  if (action == nullptr) {
    CORDON_ASSIGN(const ChangeSet set, overlay::LockChangeSet(folder));
    CORDON_TRY(overlay::Discard(set));
    return kExitOk;
  }
  CORDON_ASSIGN(const ChangeSet set, overlay::OpenChangeSet(folder));
  overlay::Selection selection;
  CORDON_ASSIGN(selection.only, HostPaths(flags.paths, set));
  CORDON_ASSIGN(selection.except, HostPaths(flags.except, set));
  const auto links = flags.allow_outside_links ? OutsideLinks::kAllow : OutsideLinks::kRefuse;
  CORDON_ASSIGN(const std::vector<Reviewed> items, overlay::Review(set, selection, links));
  return action(flags, set, items);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<ChangesFlags>();
  Command changes = root.Subcommand("changes", "Review what a run wrote to its overlays");
  const auto declare = [&](const char* name, const char* help, decltype(List)* action) {
    Command command = changes.Subcommand(name, help);
    command.Positional("RUN", flags->run, "A run's id, the start of one, or `last`");
    if (action != List) command.Required();
    if (action != nullptr) {
      command.Positionals("PATH", flags->paths, "Only these files and folders of the host")
          .Repeated("--except", "PATH", flags->except, "Leave this file or folder out");
    }
    command.Action([flags, action] {
      llvm::Expected<int> status =
          action == List && flags->run.empty() ? ListRuns(*flags) : WithChanges(*flags, action);
      return status ? *status : Fail(status.takeError(), kExitUsage);
    });
    return command;
  };
  declare("list", "List a run's changes, or the runs that have some", List)
      .Choice("--format", {"text", "json"}, flags->format, "json is one object on each line");
  declare("diff", "Print them as a patch", Diff);
  declare("apply", "Put them on the host, all or none", Apply)
      .Flag("--skip-refused", flags->skip_refused, "Apply the others if some are refused")
      .Flag("--allow-outside-links", flags->allow_outside_links,
            "Apply symbolic links that lead out of the overlay");
  declare("discard", "Throw them away", nullptr);
}

const Registration kRegistration("changes", Declare);

}  // namespace
}  // namespace cordon::cli::changes_command
