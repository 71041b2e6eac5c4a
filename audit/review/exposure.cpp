#include "audit/review/exposure.h"

#include <filesystem>

#include "audit/store/run_facts.h"
#include "compiler/policy/file_evaluate.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::audit {
namespace {

namespace fs = std::filesystem;

bool IsCover(const MountFacts& mount) { return mount.kind == "hide" || mount.kind == "protect"; }

// Adds the exposure of `host_path` through `mount`, unless another mount covers that place.
void Expose(const std::vector<MountFacts>& mounts, const MountFacts& mount,
            const std::string& host_path, std::vector<Exposure>& exposures) {
  Exposure exposure{host_path,
                    Normalised(mount.target + "/" + host_path.substr(mount.source.size())),
                    mount.kind == "root" ? "read" : mount.kind, mount.rule};
  for (const MountFacts& other : mounts) {
    if (other.target.empty() || !IsWithin(exposure.seen_as, other.target)) continue;
    if (other.kind == "hide") exposure.hidden = true;
    if (other.kind == "protect") exposure.access = "read";
    if (!IsCover(other) && other.target.size() > mount.target.size()) return;
  }
  exposures.push_back(std::move(exposure));
}

}  // namespace

std::vector<std::string> HostNames(const std::string& path) {
  std::error_code error;
  // A shell leaves the tilde in a quoted path, and after `--could-read=`.
  const bool in_home = path == "~" || path.starts_with("~/");
  const fs::path absolute =
      fs::absolute(in_home ? Places::Current().home + path.substr(1) : path, error);
  std::vector<std::string> names = {Normalised(absolute.native())};
  const std::string real = Normalised(fs::weakly_canonical(absolute, error).native());
  if (!error && real != names.front()) names.push_back(real);
  return names;
}

std::vector<Exposure> FindExposures(const JsonObject& start,
                                    const std::vector<std::string>& names) {
  std::vector<MountFacts> mounts;
  for (const JsonObject& mount : start.Objects("mounts")) {
    mounts.push_back(
        {mount.Bytes("kind"), mount.Bytes("source"), mount.Bytes("target"), mount.Bytes("rule")});
  }
  std::vector<Exposure> exposures;
  for (const MountFacts& mount : mounts) {
    if (IsCover(mount) || !mount.source.starts_with('/')) continue;
    for (const std::string& name : names) {
      const bool whole = IsWithin(name, mount.source);
      if (!whole && !IsWithin(mount.source, name)) continue;
      Expose(mounts, mount, whole ? name : mount.source, exposures);
    }
  }
  return exposures;
}

}  // namespace cordon::audit
