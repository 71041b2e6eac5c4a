#include "runtime-enforcer/services/overlay/change_set.h"

#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using audit::JsonWriter;
using audit::LightJsonObject;

constexpr int64_t kVersion = 1;
constexpr size_t kMaxStartBytes = size_t{64} << 20;
constexpr std::array<std::string_view, 5> kTypeNames = {"absent", "file", "folder", "link",
                                                        "other"};

std::string StartFile(const ChangeSet& set) { return set.folder + "/run.json"; }
std::string ChangesFile(const ChangeSet& set) { return set.folder + "/changes.jsonl"; }

void WriteViews(JsonWriter& json, std::string_view name, const std::vector<View>& views) {
  json.BeginArray(name);
  for (const View& view : views)
    json.BeginObject().String("source", view.source).String("target", view.target).EndObject();
  json.EndArray();
}

std::vector<View> ReadViews(const LightJsonObject& json, std::string_view name) {
  std::vector<View> views;
  for (const LightJsonObject& view : json.Objects(name))
    views.push_back({view.Bytes("source"), view.Bytes("target")});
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

llvm::Error ReadStart(ChangeSet& set) {
  CORDON_ASSIGN(const std::string text, audit::ReadRegularFile(StartFile(set), kMaxStartBytes));
  audit::LightJsonParser parser;
  const LightJsonObject json = parser.Parse(text);
  if (!json || json.Number("version") != kVersion)
    return MakeError(Quoted(StartFile(set)) + " is damaged, or from a later version of Cordon");
  set.started = json.Number("started_ns").value_or(0);
  set.overlays = ReadViews(json, "overlays");
  set.views = ReadViews(json, "views");
  for (const LightJsonObject& guard : json.Objects("guards")) {
    set.guards.push_back(
        {guard.Bytes("verb"), guard.Bytes("folder"), guard.Bytes("glob"), guard.Bytes("rule")});
  }
  return llvm::Error::success();
}

llvm::Error ReadChanges(ChangeSet& set) {
  audit::LightJsonParser parser;
  bool sound = true;
  const auto read = [&](std::string_view line) {
    const LightJsonObject json = parser.Parse(line);
    const Change& change = set.changes.emplace_back(
        Change{static_cast<size_t>(json.Number("overlay").value_or(-1)), json.Bytes("path"),
               ReadState(json.Object("before")), ReadState(json.Object("after")),
               json.Number("raced") == 1});
    sound = change.overlay < set.overlays.size() &&
            IsWithin(change.path, set.overlays[change.overlay].source);
    return sound;
  };
  CORDON_ASSIGN(const uint64_t rest, audit::ForEachLine(ChangesFile(set), read));
  if (sound && rest == 0 && !set.changes.empty()) return llvm::Error::success();
  return MakeError(Quoted(ChangesFile(set)) +
                   " is damaged; remove it to have the copies read again");
}

}  // namespace

std::string_view TypeName(FileState::Type type) { return kTypeNames[static_cast<size_t>(type)]; }

std::string_view Change::Name() const {
  if (!before.exists()) return "added";
  return after.exists() ? "modified" : "deleted";
}

std::string ChangeSet::Upper(size_t overlay) const {
  return folder + "/" + std::to_string(overlay) + "/upper";
}

std::string ChangeSet::CopyOf(const Change& change) const {
  return enforcer::Rebase(change.path, overlays[change.overlay].source, Upper(change.overlay));
}

std::string ChangesFolder(const std::string& store) { return store + "/changes"; }

llvm::Expected<std::vector<std::string>> KeptRuns(const std::string& store) {
  std::vector<std::string> runs;
  if (!audit::Exists(ChangesFolder(store))) return runs;
  CORDON_ASSIGN(const auto entries, enforcer::ListFolder(ChangesFolder(store)));
  for (const enforcer::FolderEntry& entry : entries) {
    if (audit::IsHex(entry.name)) runs.push_back(entry.name);
  }
  return runs;
}

llvm::Expected<ChangeSet> LockChangeSet(const std::string& folder) {
  ChangeSet set{folder, enforcer::OpenStrictly(AT_FDCWD, folder.c_str(), O_RDONLY | O_DIRECTORY)};
  if (set.lock && ::flock(set.lock.get(), LOCK_EX | LOCK_NB) == 0) return set;
  if (errno != EWOULDBLOCK) return SysError("open", folder);
  return MakeError("run " + enforcer::LeafOf(folder) +
                   " is still going on, or another command is using its changes");
}

llvm::Expected<ChangeSet> OpenChangeSet(const std::string& folder) {
  CORDON_ASSIGN(ChangeSet set, LockChangeSet(folder));
  CORDON_TRY(ReadStart(set));
  if (audit::Exists(ChangesFile(set))) {
    CORDON_TRY(ReadChanges(set));
    return set;
  }
  CORDON_ASSIGN(set.changes, Scan(set));
  if (!set.changes.empty()) CORDON_TRY(SaveChanges(set));
  return set;
}

llvm::Error SaveStart(const ChangeSet& set) {
  std::string text;
  JsonWriter json(text);
  json.BeginObject().Number("version", kVersion).Number("started_ns", set.started);
  WriteViews(json, "overlays", set.overlays);
  WriteViews(json, "views", set.views);
  json.BeginArray("guards");
  for (const Guard& guard : set.guards) {
    json.BeginObject().String("verb", guard.verb).String("folder", guard.folder);
    json.String("glob", guard.glob).String("rule", guard.rule).EndObject();
  }
  json.EndArray().EndObject();
  return ReplaceFile(StartFile(set), text + "\n", audit::kFileMode);
}

llvm::Error SaveChanges(const ChangeSet& set) {
  std::string text;
  for (const Change& change : set.changes) {
    std::string line;
    JsonWriter json(line);
    json.BeginObject().Number("overlay", static_cast<int64_t>(change.overlay));
    json.String("path", change.path).Number("raced", change.raced ? 1 : 0);
    WriteState(json, "before", change.before);
    WriteState(json, "after", change.after);
    json.EndObject();
    text.append(line).push_back('\n');
  }
  return ReplaceFile(ChangesFile(set), text, audit::kFileMode);
}

llvm::Error Discard(const ChangeSet& set) {
  const std::string doomed = set.folder + ".discarded";
  if (::rename(set.folder.c_str(), doomed.c_str()) != 0) return SysError("remove", set.folder);
  return enforcer::RemoveTree(doomed);
}

}  // namespace cordon::overlay
