#include <algorithm>
#include <array>
#include <set>

#include "compiler/analysis/glob_trie.h"
#include "compiler/analysis/policy_lints.h"
#include "compiler/policy/file_evaluate.h"
#include "compiler/policy/lapse_evaluate.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr std::array<std::string_view, 9> kEngineSockets = {
    "docker.sock", "containerd.sock", "podman.sock",  "crio.sock",        "cri-dockerd.sock",
    "unix.socket", "buildkitd.sock",  "libvirt-sock", "system_bus_socket"};
constexpr std::array<std::string_view, 7> kUsualSockets = {"/run/docker.sock",
                                                           "/var/run/docker.sock",
                                                           "/run/containerd/containerd.sock",
                                                           "/run/podman/podman.sock",
                                                           "/run/crio/crio.sock",
                                                           "/run/user/1000/docker.sock",
                                                           "/run/user/1000/podman/podman.sock"};
constexpr std::array<std::string_view, 10> kRawDevices = {
    "/dev/mem",  "/dev/kmem", "/dev/port",   "/dev/sd",      "/dev/vd",
    "/dev/nvme", "/dev/xvd",  "/dev/mmcblk", "/dev/mapper/", "/dev/disk/"};
// What the user's next shell, login or git command runs.
constexpr std::array<std::string_view, 8> kStartupFiles = {
    ".bashrc",           ".profile",
    ".bash_profile",     ".zshrc",
    ".gitconfig",        ".ssh/authorized_keys",
    ".config/autostart", ".config/systemd"};

void FindWaysOut(const FileView& view, const std::string& home, std::vector<PolicyLint>& into) {
  for (const auto& [target, entry] : view.entries()) {
    const std::string& source = entry.source;
    const Mount& mount = *entry.mount;
    const auto starts = [&](std::string_view start) { return source.starts_with(start); };
    if (mount.kind == MountKind::kDevice && std::ranges::any_of(kRawDevices, starts)) {
      into.push_back({PolicyLint::Kind::kRawDevice, mount.origin, Quoted(source)});
    }
    if (std::ranges::count(kEngineSockets, source.substr(source.rfind('/') + 1)) > 0) {
      into.push_back({PolicyLint::Kind::kEngineSocket, mount.origin, Quoted(source)});
    }
  }
  // Older kernels let a workload connect to any socket that it can see.
  for (const std::string_view socket : kUsualSockets) {
    const FileDecision decision = view.DecideOnHost(Access::kRead, socket);
    if (decision.allowed)
      into.push_back({PolicyLint::Kind::kEngineSocket, decision.origin, Quoted(socket)});
  }
  for (const std::string& folder : {home, std::string("/root")}) {
    for (const std::string_view file : kStartupFiles) {
      const FileDecision decision =
          view.DecideOnHost(Access::kWrite, folder + "/" + std::string(file));
      if (!decision.allowed) continue;
      into.push_back({PolicyLint::Kind::kWritableHome, decision.origin,
                      Quoted((folder == home ? "~" : folder) + "/" + std::string(file))});
    }
  }
  // A home that is named by its path.
  for (const auto& [target, entry] : view.entries()) {
    const std::vector<std::string_view> names = PathNames(entry.source);
    if (entry.mount->kind == MountKind::kWrite && names.size() == 2 && names[0] == "home") {
      into.push_back({PolicyLint::Kind::kWritableHome, entry.mount->origin,
                      Quoted(entry.source + "/.bashrc")});
    }
  }
}

void FindIdleMounts(const Policy& policy, const FileView& view, std::vector<PolicyLint>& into) {
  if (view.patterns().empty()) return;
  GlobTrie trie;
  const GlobTrie::NodeId root = trie.AddRoot();
  for (uint32_t i = 0; i < policy.covers.size(); ++i) trie.Add(root, view.patterns()[i].glob, i, 0);
  for (const auto& [target, entry] : view.entries()) {
    GlobTrie::State state = trie.Start(root);
    std::vector<uint32_t> covers = trie.Labels(state);
    for (const std::string_view name : PathNames(target)) {
      state = trie.Step(state, trie.NameFor(state, name));
      std::ranges::copy(trie.Labels(state), std::back_inserter(covers));
    }
    const Mount& mount = *entry.mount;
    for (const uint32_t index : covers) {
      const FileView::Pattern& cover = view.patterns()[index];
      const bool hides = cover.kind == Cover::Kind::kHide;
      if (!cover.Searches(entry) || (!hides && (entry.rights & RightOf(Access::kWrite)) == 0) ||
          Overrides(policy.lineage, cover.origin, mount.origin)) {
        continue;
      }
      into.push_back({PolicyLint::Kind::kIdleMount, mount.origin, hides ? "hidden" : "protected",
                      cover.origin});
      break;
    }
  }
}

// Checks only the policy's own covers, and only if it has mounts of its own, since a parent's cover
// may be meant for its children's mounts. It checks them only where the paths can be related
// without knowing the host.
void FindIdleCovers(const Policy& policy, const FileView& view, std::vector<PolicyLint>& into) {
  std::set<std::string_view> holders;
  std::set<Path::Base> bases;
  bool has_own = false;
  for (const auto& [target, entry] : view.entries()) {
    if (target.find("${") != std::string::npos) return;
    if (!entry.source.empty()) bases.insert(entry.mount->target.base);
    has_own = has_own || entry.mount->origin.policy == 0;
    for (std::string_view path = target; !path.empty(); path = path.substr(0, path.rfind('/'))) {
      holders.insert(path);
    }
  }
  if (!has_own || policy.root || policy.vm.image) return;
  for (size_t i = 0; i < policy.covers.size(); ++i) {
    const Cover& cover = policy.covers[i];
    // `~` may lie in any mount, and `.` may be anywhere.
    if (cover.origin.policy != 0 || cover.pattern.base == Path::Base::kHome ||
        bases.contains(Path::Base::kCurrent) ||
        cover.pattern.rest.find("${") != std::string::npos ||
        (bases.contains(Path::Base::kHome) &&
         (cover.pattern.rest.starts_with("home") || cover.pattern.rest.starts_with("root")))) {
      continue;
    }
    const std::string start = view.patterns()[i].LiteralStart();
    if (start.empty() || holders.contains(start) || view.HostPathOf(start)) continue;
    into.push_back({PolicyLint::Kind::kIdleCover, cover.origin, Quoted(cover.pattern.ToString())});
  }
}

}  // namespace

void FindFileLints(const Policy& policy, std::vector<PolicyLint>& into) {
  // Fixed places, so that the lints are the same on every machine.
  const Places places{"/home/~", "/(.)/(.)/(.)/(.)"};
  const FileView view(policy, places);
  const size_t first = into.size();
  FindWaysOut(view, places.home, into);
  // One for each rule.
  std::set<std::tuple<PolicyLint::Kind, std::string, uint32_t, uint32_t>> seen;
  const auto repeats = [&](const PolicyLint& lint) {
    return !seen.emplace(lint.kind, lint.origin.file, lint.origin.line, lint.origin.column).second;
  };
  into.erase(std::remove_if(into.begin() + static_cast<ptrdiff_t>(first), into.end(), repeats),
             into.end());
  FindIdleMounts(policy, view, into);
  FindIdleCovers(policy, view, into);
  const Policy until = WithCovers(policy, UntilPatterns(policy.network.hosts));
  if (!until.covers.empty() && !policy.vm.image) FindIdleCovers(until, {until, places}, into);
}

}  // namespace cordon
