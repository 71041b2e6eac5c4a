#include "runtime-enforcer/services/snapshot/snapshot_json.h"

#include <algorithm>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::snapshot {
namespace {

constexpr int64_t kFormatVersion = 1;

uint64_t CountIn(const audit::LightJsonObject& json, std::string_view name) {
  return static_cast<uint64_t>(json.Number(name).value_or(0));
}

}  // namespace

std::string SummaryJson(const Summary& summary) {
  std::string text;
  audit::JsonWriter(text)
      .BeginObject()
      .String("id", summary.id)
      .StringUnlessEmpty("name", summary.name)
      .String("digest", summary.digest)
      .String("run", summary.run)
      .StringUnlessEmpty("parent", summary.parent)
      .String("time", summary.time)
      .Number("files", static_cast<int64_t>(summary.files))
      .Number("bytes", static_cast<int64_t>(summary.bytes))
      .Number("new_files", static_cast<int64_t>(summary.new_files))
      .Number("new_bytes", static_cast<int64_t>(summary.new_bytes))
      .Strings("folders", summary.folders)
      .Strings("not_saved", summary.not_saved)
      .EndObject();
  return text;
}

std::string FormatSnapshot(const Snapshot& snapshot) {
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject().Number("version", kFormatVersion);
  json.Raw("summary", SummaryJson(snapshot.summary)).BeginArray("folders");
  for (const SavedFolder& folder : snapshot.folders) {
    json.BeginObject().String("target", folder.target).StringUnlessEmpty("source", folder.source);
    json.Strings("layers", folder.layers).Number("bytes", static_cast<int64_t>(folder.bytes));
    json.Strings("mount_points", folder.mount_points).EndObject();
  }
  json.EndArray();
  overlay::WriteGuards(json, snapshot.guards);
  json.Strings("unread", snapshot.reads.unread).StringMap("read", snapshot.reads.read).EndObject();
  return text + "\n";
}

std::optional<Snapshot> ParseSnapshot(std::string_view text) {
  audit::LightJsonParser parser;
  const audit::LightJsonObject json = parser.Parse(text);
  if (!json || json.Number("version") != kFormatVersion) return std::nullopt;
  const audit::LightJsonObject facts = json.Object("summary");
  Snapshot snapshot{
      .summary = {facts.Bytes("id"), facts.Bytes("name"), facts.Bytes("digest"), facts.Bytes("run"),
                  facts.Bytes("parent"), facts.Bytes("time"), CountIn(facts, "files"),
                  CountIn(facts, "bytes"), CountIn(facts, "new_files"), CountIn(facts, "new_bytes"),
                  facts.Strings("folders"), facts.Strings("not_saved")},
      .guards = overlay::ReadGuards(json),
      .reads = {json.Strings("unread"), json.StringMap("read")}};
  for (const audit::LightJsonObject& each : json.Objects("folders")) {
    const SavedFolder& folder = snapshot.folders.emplace_back(
        SavedFolder{each.Bytes("target"), each.Bytes("source"), each.Strings("layers"),
                    CountIn(each, "bytes"), each.Strings("mount_points")});
    if (folder.layers.size() > enforcer::kMaxSavedLayers ||
        !std::ranges::all_of(folder.layers, audit::IsHex)) {
      return std::nullopt;
    }
  }
  return snapshot;
}

std::string DescribeFolder(const SavedFolder& folder, const Tree& files) {
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject().String("folder", folder.target).String("source", folder.source).EndObject();
  return text + "\n" + Describe(files);
}

}  // namespace cordon::snapshot
