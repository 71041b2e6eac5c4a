#include "runtime-enforcer/services/snapshot/origin.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <list>

#include <llvm/ADT/STLExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "compiler/policy/runtime_evaluate.h"
#include "runtime-enforcer/services/snapshot/fork.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

// Overlayfs needs user attributes to replace a lower layer's folder.
bool TmpfsTakesOverlays() {
  utsname system{};
  ::uname(&system);
  return CompareVersions(system.release, "6.6") >= 0;
}

// Whoever drives the sandbox may have seen what it read after the snapshot, so a roll-back brings
// no grant back.
llvm::Error AddLapsesOf(const std::string& store, const std::string& run,
                        enforcer::ReadHistory& history) {
  const audit::StorePaths paths{store};
  audit::LightJsonParser parser;
  const auto note = [&](std::string_view line) {
    if (line.find(R"("lapse")") == std::string_view::npos) return true;
    const audit::LightJsonObject event = parser.Parse(line);
    if (event.Text("phase") == "lapse")
      history.read.emplace(event.Bytes("pattern"), event.Bytes("path"));
    return true;
  };
  CORDON_ASSIGN(const std::vector<FolderEntry> days, ListFolder(paths.Runs()));
  for (const FolderEntry& day : llvm::reverse(days)) {
    const std::string journal = paths.Run(day.name, run).Journal();
    if (audit::IsHex(run) && audit::Exists(journal))
      return audit::ForEachLine(journal, note).takeError();
  }
  return MakeError("the store has no journal of run " + Quoted(run));
}

}  // namespace

llvm::Expected<Origin> Origin::Open(const Catalog& catalog, const std::string& word,
                                    const std::string& replaces) {
  Origin origin(catalog);
  if (word.empty()) return origin;
  CORDON_ASSIGN(origin.snapshot_, catalog.Open(word));
  if (!replaces.empty()) CORDON_TRY(AddLapsesOf(catalog.store(), replaces, origin.snapshot_.reads));
  return origin;
}

std::optional<enforcer::SavedOverlays> Origin::Overlays() const {
  if (!snapshot_.has_overlays()) return std::nullopt;
  enforcer::SavedOverlays saved{catalog_.OverlaysOf(snapshot_.summary.id)};
  for (const SavedFolder& folder : snapshot_.folders) {
    if (folder.is_overlay()) saved.layers.push_back(folder.layers);
  }
  return saved;
}

llvm::Error Origin::LayUnder(std::vector<enforcer::MountStep>& steps,
                             const std::vector<overlay::Guard>& guards) {
  if (!*this) return llvm::Error::success();
  if (llvm::Error error = CheckFit(catalog_, snapshot_, steps, guards)) {
    const Summary& summary = snapshot_.summary;
    return MakeError("cannot start from snapshot " +
                     (summary.name.empty() ? summary.id : Quoted(summary.name)) + ": " +
                     llvm::toString(std::move(error)));
  }
  const bool copies = in_guest_ || !TmpfsTakesOverlays();
  for (enforcer::MountStep& step : steps) {
    const SavedFolder* const folder = snapshot_.Find(step.target);
    if (folder == nullptr) continue;
    if (copies && !folder->is_overlay()) {
      needs_copies_ = true;
      continue;
    }
    for (const std::string& id : llvm::reverse(folder->layers))
      step.saved_layers.push_back(FilesOfLayer(catalog_.store(), id));
  }
  return llvm::Error::success();
}

llvm::Error Origin::WithPrivateFiles(llvm::function_ref<llvm::Error(const Folders&)> use) const {
  return AsOwner([&]() -> llvm::Error {
    std::list<Layers> layers;
    Folders files;
    for (const SavedFolder& folder : snapshot_.folders) {
      if (folder.is_overlay()) continue;
      CORDON_ASSIGN(layers.emplace_back(),
                    Layers::Read(catalog_.store(), folder.layers, Ground::kNothing));
      files[folder.target] = layers.back().Whole();
    }
    return use(files);
  });
}

llvm::Error Origin::PackForGuest(std::vector<enforcer::MountStep>& steps) {
  CORDON_ASSIGN(work_, overlay::WorkFolder::Make(overlay::ChangesFolder(catalog_.store())));
  const std::string path = ChildOf(work_.folder.path(), "archive");
  for (enforcer::MountStep& step : steps) {
    if (IsPrivateFolder(step)) step.saved_layers = {path};
  }
  return WithPrivateFiles([&](const Folders& files) {
    const UniqueFd archive(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, audit::kFileMode));
    if (!archive) return SysError("create", path);
    return WriteArchive(files, {},
                        [&](std::string_view part) { return WriteAll(archive.get(), part, path); });
  });
}

llvm::Error Origin::CopyInto(const PrivateFolders& folders) const {
  return WithPrivateFiles([&](const Folders& files) { return folders.Fill(files); });
}

}  // namespace cordon::snapshot
