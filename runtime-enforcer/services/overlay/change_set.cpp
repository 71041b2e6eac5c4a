#include "runtime-enforcer/services/overlay/change_set.h"

#include <sys/file.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/services/overlay/bases.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/saved_layers.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using audit::JsonWriter;
using audit::LightJsonObject;

constexpr int64_t kVersion = 1;
constexpr size_t kMaxStartBytes = size_t{64} << 20;
constexpr std::chrono::milliseconds kLockPause{20};
constexpr int kLockTries = 1000;
constexpr std::array<std::string_view, 5> kTypeNames = {"absent", "file", "folder", "link",
                                                        "other"};

std::string StartFile(const ChangeSet& set) { return set.folder + "/run.json"; }
std::string ChangesFile(const ChangeSet& set) { return set.folder + "/changes.jsonl"; }
std::string EarlierFile(const ChangeSet& set) { return set.folder + "/earlier.jsonl"; }

void WriteViews(JsonWriter& json, std::string_view name, const std::vector<View>& views) {
  json.BeginArray(name);
  for (const View& view : views) {
    json.BeginObject().String("source", view.source).String("target", view.target);
    json.Number("read_only", view.read_only ? 1 : 0).EndObject();
  }
  json.EndArray();
}

std::vector<View> ReadViews(const LightJsonObject& json, std::string_view name) {
  std::vector<View> views;
  for (const LightJsonObject& view : json.Objects(name))
    views.push_back({view.Bytes("source"), view.Bytes("target"), view.Number("read_only") == 1});
  return views;
}

void WriteState(JsonWriter& json, std::string_view name, const FileState& state) {
  json.BeginObject(name)
      .String("type", TypeName(state.type))
      .Number("mode", state.mode)
      .Number("size", static_cast<int64_t>(state.size))
      .StringUnlessEmpty("digest", state.digest)
      .StringUnlessEmpty("text", state.text)
      .EndObject();
}

FileState ReadState(const LightJsonObject& json) {
  const auto* const name = std::find(kTypeNames.begin(), kTypeNames.end() - 1, json.Text("type"));
  return {static_cast<FileState::Type>(name - kTypeNames.begin()),
          static_cast<mode_t>(json.Number("mode").value_or(0)),
          static_cast<uint64_t>(json.Number("size").value_or(0)), json.Bytes("digest"),
          json.Bytes("text")};
}

llvm::Expected<std::vector<Change>> ReadList(const ChangeSet& set, const std::string& file) {
  std::vector<Change> changes;
  audit::LightJsonParser parser;
  bool sound = true;
  const auto read = [&](std::string_view line) {
    const LightJsonObject json = parser.Parse(line);
    const Change& change =
        changes.emplace_back(Change{static_cast<size_t>(json.Number("overlay").value_or(-1)),
                                    json.Bytes("path"), ReadState(json.Object("before")),
                                    ReadState(json.Object("after")), json.Number("raced") == 1});
    sound = change.overlay < set.overlays.size() &&
            IsWithin(change.path, set.overlays[change.overlay].source);
    return sound;
  };
  CORDON_ASSIGN(const uint64_t rest, audit::ForEachLine(file, read));
  if (sound && rest == 0 && !changes.empty()) return changes;
  return MakeError(Quoted(file) + " is damaged; remove it to have the copies read again");
}

llvm::Error SaveList(const std::vector<Change>& changes, const std::string& file) {
  if (changes.empty()) return RemoveTree(file);
  std::string text;
  for (const Change& change : changes) {
    std::string line;
    JsonWriter json(line);
    json.BeginObject().Number("overlay", static_cast<int64_t>(change.overlay));
    json.String("path", change.path).Number("raced", change.raced ? 1 : 0);
    WriteState(json, "before", change.before);
    WriteState(json, "after", change.after);
    json.EndObject();
    text.append(line).push_back('\n');
  }
  return ReplaceFile(file, text, audit::kFileMode);
}

llvm::Error ScanCopies(ChangeSet& set) {
  CORDON_TRY(AbsorbSavedLayers(set));
  std::vector<Change> earlier;
  if (audit::Exists(EarlierFile(set))) {
    CORDON_ASSIGN(earlier, ReadList(set, EarlierFile(set)));
  }
  CORDON_ASSIGN(set.changes, Scan(set, earlier));
  return llvm::Error::success();
}

llvm::Error ReadChanges(ChangeSet& set) {
  CORDON_TRY(ReadStart(set));
  if (audit::Exists(ChangesFile(set))) {
    CORDON_ASSIGN(set.changes, ReadList(set, ChangesFile(set)));
    return llvm::Error::success();
  }
  set.is_live = !set.lock;
  return set.is_live ? ScanCopies(set) : Conclude(set);
}

// The set has no lock if someone else has it.
llvm::Expected<ChangeSet> TryToLock(const std::string& folder) {
  ChangeSet set{folder, OpenStrictly(AT_FDCWD, folder.c_str(), O_RDONLY | O_DIRECTORY)};
  if (set.lock && ::flock(set.lock.get(), LOCK_EX | LOCK_NB) == 0) return set;
  if (errno != EWOULDBLOCK) return SysError("open", folder);
  set.lock.Reset();
  return set;
}

}  // namespace

std::string_view TypeName(FileState::Type type) { return kTypeNames[static_cast<size_t>(type)]; }

std::string_view Change::Name() const {
  if (!before.exists()) return "added";
  return after.exists() ? "modified" : "deleted";
}

void WriteGuards(JsonWriter& json, const std::vector<Guard>& guards) {
  json.BeginArray("guards");
  for (const Guard& guard : guards) {
    json.BeginObject().String("verb", guard.verb).String("folder", guard.folder);
    json.String("glob", guard.glob).String("rule", guard.rule).EndObject();
  }
  json.EndArray();
}

std::vector<Guard> ReadGuards(const LightJsonObject& json) {
  std::vector<Guard> guards;
  for (const LightJsonObject& guard : json.Objects("guards")) {
    guards.push_back(
        {guard.Bytes("verb"), guard.Bytes("folder"), guard.Bytes("glob"), guard.Bytes("rule")});
  }
  return guards;
}

std::string ChangeSet::Store() const { return ParentOf(ParentOf(folder)); }

std::string ChangeSet::Upper(size_t overlay) const {
  return (stacked ? stacked->folder.path() : folder) + "/" + std::to_string(overlay) + "/upper";
}

std::string ChangeSet::CopyOf(size_t overlay, const std::string& path) const {
  return enforcer::Rebase(path, overlays[overlay].source, Upper(overlay));
}

std::string ChangeSet::PinnedIndex(const std::string& git_folder) const {
  return folder + "/indexes/" + Sha256Hex(git_folder);
}

const PinnedRepository* ChangeSet::PinOf(const std::string& git_folder) const {
  const auto pin = std::ranges::find(pins, git_folder, &PinnedRepository::git_folder);
  return pin == pins.end() ? nullptr : &*pin;
}

llvm::Expected<ChangeSet> LockChangeSet(const std::string& folder) {
  for (int tries = 1;; ++tries) {
    CORDON_ASSIGN(ChangeSet set, TryToLock(folder));
    if (set.lock) return set;
    if (tries == kLockTries || !audit::Exists(ChangesFile(set))) {
      return MakeError("run " + LeafOf(folder) +
                       " is still going on, or another command is using its changes");
    }
    std::this_thread::sleep_for(kLockPause);
  }
}

llvm::Expected<ChangeSet> OpenChangeSet(const std::string& folder) {
  CORDON_ASSIGN(ChangeSet set, LockChangeSet(folder));
  CORDON_TRY(ReadChanges(set));
  return set;
}

llvm::Expected<ChangeSet> PeekAtChangeSet(const std::string& folder) {
  CORDON_ASSIGN(ChangeSet set, TryToLock(folder));
  CORDON_TRY(ReadChanges(set));
  set.lock.Reset();
  return set;
}

llvm::Error ReadStart(ChangeSet& set) {
  CORDON_ASSIGN(const std::string text, audit::ReadRegularFile(StartFile(set), kMaxStartBytes));
  audit::LightJsonParser parser;
  const LightJsonObject json = parser.Parse(text);
  if (!json || json.Number("version") != kVersion)
    return MakeError(Quoted(StartFile(set)) + " is damaged, or from a later version of Cordon");
  set.started = json.Number("started_ns").value_or(0);
  set.resumed = json.Number("resumed_ns").value_or(set.started);
  set.continues = json.Strings("continues");
  set.overlays = ReadViews(json, "overlays");
  set.views = ReadViews(json, "views");
  for (const LightJsonObject& saved : json.Objects("saved"))
    set.saved.push_back(saved.Strings("layers"));
  set.guards = ReadGuards(json);
  for (const LightJsonObject& pin : json.Objects("pins")) {
    set.pins.push_back({pin.Bytes("git_folder"),
                        {pin.Bytes("branch"), pin.Bytes("commit")},
                        pin.StringMap("refs"),
                        pin.Bytes("config_digest"),
                        pin.Bytes("first_commit"),
                        pin.Bytes("config")});
  }
  return llvm::Error::success();
}

llvm::Error SaveStart(const ChangeSet& set) {
  std::string text;
  JsonWriter json(text);
  json.BeginObject().Number("version", kVersion).Number("started_ns", set.started);
  json.Number("resumed_ns", set.resumed).Strings("continues", set.continues);
  WriteViews(json, "overlays", set.overlays);
  WriteViews(json, "views", set.views);
  json.BeginArray("saved");
  for (const snapshot::LayerIds& layers : set.saved)
    json.BeginObject().Strings("layers", layers).EndObject();
  WriteGuards(json.EndArray(), set.guards);
  json.BeginArray("pins");
  for (const PinnedRepository& pin : set.pins) {
    json.BeginObject().String("git_folder", pin.git_folder).String("branch", pin.head.branch);
    json.StringMap("refs", pin.refs).String("config_digest", pin.config_digest);
    json.String("config", pin.config);
    json.String("commit", pin.head.commit).String("first_commit", pin.first_commit).EndObject();
  }
  json.EndArray().EndObject();
  return ReplaceFile(StartFile(set), text + "\n", audit::kFileMode);
}

llvm::Error SaveChanges(const ChangeSet& set) { return SaveList(set.changes, ChangesFile(set)); }

llvm::Error Conclude(ChangeSet& set) {
  CORDON_TRY(RemoveTree(set.LaunchFolder()));
  CORDON_TRY(ScanCopies(set));
  if (const int error = ErrnoOf(SaveChanges(set)))
    return error == ENOSPC || error == EDQUOT ? llvm::Error::success()
                                              : SysError("write", ChangesFile(set), error);
  SaveBases(set);
  return llvm::Error::success();
}

// These files are replaced and never edited, so a link is as good as a copy.
llvm::Error ShareStart(const std::string& from, const std::string& to) {
  std::vector<std::string> names = {"earlier.jsonl", "bases.jsonl"};
  if (const auto indexes = ToOptional(ListFolder(from + "/indexes"))) {
    CORDON_TRY(MakeDirectories(to + "/indexes", audit::kFolderMode));
    for (const FolderEntry& index : *indexes) names.push_back("indexes/" + index.name);
  }
  names.emplace_back("run.json");  // Last, so that it fails if `from` has been removed meanwhile.
  for (const std::string& name : names) {
    const std::string file = ChildOf(from, name);
    if (::link(file.c_str(), ChildOf(to, name).c_str()) != 0 &&
        (errno != ENOENT || &name == &names.back())) {
      return SysError("make a link to", file);
    }
  }
  return llvm::Error::success();
}

llvm::Error Reopen(const ChangeSet& set) {
  CORDON_TRY(SaveList(set.changes, EarlierFile(set)));
  return RemoveTree(ChangesFile(set));
}

}  // namespace cordon::overlay
