#include "runtime-enforcer/commands/changes/listing.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_writer.h"
#include "audit/journal/plural.h"
#include "runtime-enforcer/commands/changes/patch.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using audit::Plural;

constexpr size_t kMaxCommitLines = 50;
constexpr size_t kMaxNamesInLine = 5;
constexpr size_t kMaxRefusalLines = 20;

std::string Column(std::string_view word) {
  std::string text(word);
  text.resize(10, ' ');
  return text;
}

std::string SomeOf(std::vector<std::string> names) {
  if (const size_t count = names.size(); count > kMaxNamesInLine) {
    names.resize(kMaxNamesInLine);
    names.back() += " and " + std::to_string(count - kMaxNamesInLine) + " more";
  }
  return llvm::join(names, ", ");
}

// "branch" and "main" for refs/heads/main.
std::pair<std::string, std::string> KindAndName(llvm::StringRef ref) {
  ref.consume_front(kSymbolicPrefix);
  if (ref.consume_front("refs/heads/")) return {"branch", Printable(ref)};
  if (ref.consume_front("refs/tags/")) return {"tag", Printable(ref)};
  return {"ref", Printable(ref)};
}

std::string_view UpdateName(const RefUpdate& update) {
  if (update.from.empty()) return "added";
  return update.to.empty() ? "deleted" : "modified";
}

std::string RefLines(const RefUpdate& update, const std::string& place) {
  auto [kind, name] = KindAndName(update.name);
  std::vector<std::string> notes;
  if (update.name == "HEAD") {
    kind = "checkout";
    name = IsObjectId(update.to) ? update.to.substr(0, 12) : KindAndName(update.to).second;
  } else if (update.from.empty() || update.to.empty()) {
    notes.emplace_back(update.to.empty() ? "deleted" : "new");
  }
  if (!update.commits.empty()) notes.push_back(Plural(update.commits.size(), "commit"));
  if (update.drops_commits && update.name != "HEAD") notes.emplace_back("drops commits");
  if (!update.why.empty()) {
    notes.push_back((update.instead_of.empty()
                         ? "not checked out"
                         : "not on " + KindAndName(update.instead_of).second) +
                    " because " + update.why);
  }
  if (!update.refusal.empty()) notes.push_back("refused: " + update.refusal);
  std::string text = Column(kind) + name + place;
  text += notes.empty() ? "\n" : "  (" + llvm::join(notes, ", ") + ")\n";
  for (size_t i = 0; i < std::min(update.commits.size(), kMaxCommitLines); ++i)
    text += Column("") + "  " + Printable(update.commits[i]) + "\n";
  if (update.commits.size() > kMaxCommitLines)
    text +=
        Column("") + "  and " + std::to_string(update.commits.size() - kMaxCommitLines) + " more\n";
  return text;
}

std::string FileJson(const Reviewed& item) {
  const Change& change = *item.change;
  const FileState& state = change.after.exists() ? change.after : change.before;
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().String("change", change.Name()).String("path", change.path);
  json.String("type", TypeName(state.type)).StringUnlessEmpty("digest", change.after.digest);
  if (change.after.exists()) json.Number("mode", item.wanted.mode);
  if (change.after.type == FileState::Type::kLink) json.String("link", state.text);
  if (item.merged) json.Bool("merged", true);
  if (item.route == Route::kBranch) json.Bool("on_branch", true);
  if (!item.ignored.empty()) json.Bool("ignored", true);
  json.Bool("applied", item.done).StringUnlessEmpty("refused", item.refusal).EndObject();
  return line + "\n";
}

std::string RepositoryJson(const Repository& repository) {
  std::string text;
  const auto add = [&](std::string_view change, const std::string& path, std::string_view type,
                       const std::string& refusal,
                       llvm::function_ref<void(audit::JsonWriter&)> more) {
    std::string line;
    audit::JsonWriter json(line);
    json.BeginObject().String("change", change).String("path", path).String("type", type);
    more(json);
    json.Bool("applied", false).StringUnlessEmpty("refused", refusal).EndObject();
    text += line + "\n";
  };
  const std::string& folder = repository.git_folder();
  if (!repository.refusal().empty())
    add("modified", folder, "folder", repository.refusal(), [](audit::JsonWriter&) {});
  for (const RefUpdate& update : repository.updates()) {
    add(UpdateName(update), ChildOf(folder, update.name), "ref", update.refusal,
        [&](audit::JsonWriter& json) {
          json.StringUnlessEmpty("value", update.to).Strings("commits", update.commits);
          json.StringUnlessEmpty("instead_of", update.instead_of);
        });
  }
  if (!repository.staged().empty()) {
    add("modified", ChildOf(folder, "index"), "index", "",
        [&](audit::JsonWriter& json) { json.Strings("staged", repository.staged()); });
  }
  return text;
}

}  // namespace

Listing::Listing(const Review& review, const Selection& selection, Detail detail)
    : review_(review),
      selection_(selection),
      detail_(detail),
      here_(ToOptional(RealPath(".")).value_or("")) {
  for (const Reviewed& item : review.items) {
    if (item.path().ends_with("/.git") && !item.now.is_folder())
      new_repositories_.insert(item.path());
  }
}

// Relative to the current folder where it lies beneath that.
std::string Listing::Shown(const std::string& path) const {
  const bool beneath = !here_.empty() && path != here_ && IsWithin(path, here_);
  return beneath ? path.substr(here_ == "/" ? 1 : here_.size() + 1) : path;
}

bool Listing::IsHidden(const Reviewed& item) const {
  if (!item.selected) return true;
  if (detail_ == Detail::kAll) return false;
  const size_t inside = item.path().find("/.git/");
  return item.route == Route::kGit ||
         (inside != std::string::npos &&
          new_repositories_.contains(item.path().substr(0, inside + 5)));
}

// Whoever names an ignored path wants to see it.
bool Listing::IsFolded(const Reviewed& item) const {
  return detail_ == Detail::kFolded && !item.ignored.empty() &&
         std::ranges::none_of(selection_.only, [&](const std::string& path) {
           return IsWithin(path, item.ignored);
         });
}

std::string Listing::FileLine(const Reviewed& item) const {
  const Change& change = *item.change;
  const FileState& state = change.after.exists() ? change.after : change.before;
  std::string line = Column(change.Name()) + Printable(Shown(change.path));
  if (state.is_folder()) line += "/";
  if (change.after.type == FileState::Type::kLink) line += " -> " + Printable(state.text);
  if (item.done) return line + "  (applied)\n";
  if (!item.refusal.empty()) return line + "  (refused: " + item.refusal + ")\n";
  if (item.route == Route::kGit) return line + "  (through git)\n";
  if (item.route == Route::kBranch) return line + "  (only on the branch)\n";
  if (item.route == Route::kNone) return line + "  (kept, because you have put files in it)\n";
  if (item.merged) return line + "  (merged with the host's edit)\n";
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

std::string Listing::IgnoredLine(const std::vector<const Reviewed*>& folded) const {
  if (folded.empty()) return "";
  std::set<std::string> names;
  for (const Reviewed* const item : folded) {
    const bool is_folder =
        item->ignored != item->path() || item->wanted.is_folder() || item->now.is_folder();
    names.insert(Printable(Shown(item->ignored)) + (is_folder ? "/" : ""));
  }
  return Column("ignored") + SomeOf({names.begin(), names.end()}) + "  (" +
         Plural(folded.size(), "change") + ", which --all shows)\n";
}

std::string Listing::FileLines(Which which) const {
  std::string text;
  std::vector<const Reviewed*> folded;
  for (const Reviewed& item : review_.items) {
    if (IsHidden(item) || (which == Which::kUnrefused && (item.done || !item.refusal.empty())))
      continue;
    if (IsFolded(item) && item.refusal.empty()) {
      folded.push_back(&item);
    } else {
      text += FileLine(item);
    }
  }
  return text + IgnoredLine(folded);
}

std::string Listing::RepositoryLines(Which which) const {
  std::string text;
  for (const std::unique_ptr<Repository>& repository : review_.repositories) {
    if (!repository->selected()) continue;
    const std::string folder = Printable(Shown(repository->git_folder()));
    if (!repository->refusal().empty() && which == Which::kEvery)
      text += Column("modified") + folder + "/  (refused: " + repository->refusal() + ")\n";
    for (const RefUpdate& update : repository->updates()) {
      if (update.refusal.empty() || which == Which::kEvery)
        text += RefLines(update, folder == ".git" ? "" : " in " + folder);
    }
    std::vector<std::string> staged;
    for (const std::string& path : repository->staged()) staged.push_back(Printable(Shown(path)));
    if (!staged.empty()) text += Column("staged") + SomeOf(staged) + "\n";
  }
  return text;
}

std::string Listing::Text() const {
  return RepositoryLines(Which::kEvery) + FileLines(Which::kEvery);
}

std::string Listing::Applied() const {
  return RepositoryLines(Which::kUnrefused) + FileLines(Which::kUnrefused);
}

std::string Listing::Json() const {
  std::string text;
  for (const std::unique_ptr<Repository>& repository : review_.repositories) {
    if (repository->selected()) text += RepositoryJson(*repository);
  }
  for (const Reviewed& item : review_.items) {
    if (!IsHidden(item)) text += FileJson(item);
  }
  return text;
}

std::string Listing::Refusals() const {
  std::string text;
  size_t lines = 0;
  const auto add = [&](const std::string& path, const std::string& refusal) {
    if (!refusal.empty() && ++lines <= kMaxRefusalLines)
      text += "cordon: refused " + Quoted(Shown(path)) + ": " + refusal + "\n";
  };
  for (const std::unique_ptr<Repository>& repository : review_.repositories) {
    if (!repository->selected()) continue;
    add(repository->git_folder(), repository->refusal());
    for (const RefUpdate& update : repository->updates())
      add(ChildOf(repository->git_folder(), update.name), update.refusal);
  }
  std::string last = "/nothing";
  for (const Reviewed& item : review_.items) {
    if (item.refusal.empty() || IsWithin(item.path(), last)) continue;
    last = item.path();
    add(last, item.refusal);
  }
  if (lines > kMaxRefusalLines)
    text += "cordon: and " + std::to_string(lines - kMaxRefusalLines) + " more\n";
  return text;
}

llvm::Error Listing::WritePatch(const ChangeSet& set, Output output) const {
  std::vector<const Reviewed*> shown;
  std::vector<const Reviewed*> folded;
  for (const Reviewed& item : review_.items) {
    if (!item.done && !IsHidden(item)) (IsFolded(item) ? folded : shown).push_back(&item);
  }
  const std::string notes = RepositoryLines(Which::kEvery) + IgnoredLine(folded);
  for (const llvm::StringRef line : Records(notes, '\n'))
    CORDON_TRY(output(("# " + line + "\n").str()));
  for (const Reviewed* const item : shown) {
    const std::string name = llvm::StringRef(Shown(item->path())).ltrim('/').str();
    llvm::Expected<std::string> patch = Patch(set, *item, name);
    // A workload that is running may have removed the file since the scan.
    if (!patch && set.is_live) patch = "# " + llvm::toString(patch.takeError()) + "\n";
    CORDON_TRY(patch ? output(*patch) : patch.takeError());
  }
  return llvm::Error::success();
}

}  // namespace cordon::overlay
