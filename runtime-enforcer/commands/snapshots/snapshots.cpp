#include "runtime-enforcer/commands/snapshots/snapshots.h"

#include "audit/store/layout.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "runtime-enforcer/services/snapshot/catalog.h"
#include "runtime-enforcer/services/snapshot/files/walk.h"
#include "runtime-enforcer/services/snapshot/snapshot_json.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::snapshot {
namespace {

llvm::Expected<Catalog> FindCatalog() {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  CORDON_ASSIGN(std::string store, audit::Exists(location) ? RealPath(location) : location);
  return Catalog(std::move(store));
}

llvm::Error VerifyFiles(const Catalog& catalog, const Snapshot& snapshot) {
  Sha256Stream digest;
  for (const SavedFolder& folder : snapshot.folders) {
    CORDON_ASSIGN(const Layers layers,
                  Layers::Read(catalog.store(), folder.layers, folder.ground()));
    CORDON_TRY(layers.Verify(folder.target));
    digest.Add(DescribeFolder(folder, layers.Whole()));
  }
  if (Hex(digest.Finish()) == snapshot.summary.digest) return llvm::Error::success();
  return MakeError("the files of snapshot " + snapshot.summary.id + " do not have its digest");
}

}  // namespace

llvm::Expected<Summary> Save(const std::string& run, const std::string& name) {
  CORDON_ASSIGN(const enforcer::LiveRuns runs, enforcer::LiveRuns::Unlisted());
  return runs.Call<Summary>(run, enforcer::control::Save{name}, enforcer::RawChannel::kForever);
}

llvm::Expected<std::vector<Summary>> List() {
  CORDON_ASSIGN(const Catalog catalog, FindCatalog());
  return catalog.List();
}

llvm::Expected<Summary> Find(const std::string& word) {
  CORDON_ASSIGN(const Catalog catalog, FindCatalog());
  CORDON_ASSIGN(const HeldSnapshot snapshot, catalog.Open(word));
  return snapshot.summary;
}

llvm::Error Remove(const std::string& word) {
  CORDON_ASSIGN(const Catalog catalog, FindCatalog());
  CORDON_TRY(catalog.Remove(word));
  return catalog.Free();
}

llvm::Expected<std::vector<Summary>> Prune(const std::string& before) {
  CORDON_ASSIGN(const Catalog catalog, FindCatalog());
  CORDON_ASSIGN(std::vector<Summary> old, catalog.List());
  std::erase_if(old, [&](const Summary& summary) { return summary.time >= before; });
  for (const Summary& summary : old) CORDON_TRY(catalog.Remove(summary.id));
  CORDON_TRY(catalog.Free());
  return old;
}

llvm::Expected<Summary> Verify(const std::string& word) {
  CORDON_ASSIGN(const Catalog catalog, FindCatalog());
  CORDON_ASSIGN(const HeldSnapshot snapshot, catalog.Open(word));
  CORDON_TRY(AsOwner([&] { return VerifyFiles(catalog, snapshot); }));
  return snapshot.summary;
}

}  // namespace cordon::snapshot
