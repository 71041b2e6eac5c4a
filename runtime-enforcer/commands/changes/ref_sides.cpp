#include "runtime-enforcer/commands/changes/ref_sides.h"

#include "runtime-enforcer/services/overlay/own_files.h"
#include "runtime-enforcer/services/overlay/scan.h"

namespace cordon::overlay {
namespace {

// Looks through the layers as the workload did: its copies, then the pin, then the host.
llvm::Error ReadRunRefs(const ChangeSet& set, size_t overlay, RefSides& sides) {
  const std::string copy = set.CopyOf(overlay, sides.git_folder);
  const auto shows_host = [&](const std::string& name) {
    return ShowsHost(set, overlay, ChildOf(sides.git_folder, name));
  };
  const bool has_packed = !shows_host("packed-refs");
  CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(copy + "/packed-refs"));
  if (status && S_ISREG(status->st_mode)) {
    CORDON_ASSIGN(sides.run, ReadPackedRefs(copy + "/packed-refs"));
  } else if (!has_packed && sides.pinned != nullptr) {
    sides.run = sides.pinned->refs;
    std::erase_if(sides.run, [](const auto& ref) { return !IsObjectId(ref.second); });
  } else if (!has_packed) {
    CORDON_ASSIGN(sides.run, ReadPackedRefs(sides.git_folder + "/packed-refs"));
  }
  CORDON_ASSIGN(const Refs hosts_loose, ReadLooseRefs(sides.git_folder));
  for (const auto& [name, value] : hosts_loose) {
    // A file that the host made later would mask what the run has packed.
    const bool masks = has_packed && sides.run.contains(name) && sides.HostWrote(name);
    if (!masks && shows_host(name)) sides.run[name] = value;
  }
  const Head& start = sides.start();
  if (sides.pinned && !start.branch.empty() && !start.commit.empty() && shows_host(start.branch))
    sides.run[start.branch] = start.commit;
  CORDON_ASSIGN(const Refs loose, ReadLooseRefs(copy));
  for (const auto& [name, value] : loose) {
    sides.run[name] = value;
    sides.written.insert(name);
  }
  return llvm::Error::success();
}

}  // namespace

std::string ValueOf(const Refs& refs, const std::string& name) {
  const auto found = refs.find(name);
  return found == refs.end() ? "" : found->second;
}

llvm::Expected<std::optional<RefSides>> RefSides::Read(const ChangeSet& set, size_t overlay,
                                                       const std::string& git_folder) {
  const std::optional<Head> host_head = ReadHead(git_folder);
  if (!host_head || !ShowsHost(set, overlay, git_folder)) return std::nullopt;
  RefSides sides{.git_folder = git_folder, .started = set.started, .host_head = *host_head};
  sides.pinned = set.PinOf(git_folder);
  CORDON_ASSIGN(sides.host, ReadRefs(git_folder));
  CORDON_TRY(ReadRunRefs(set, overlay, sides));

  const std::string head_file = ChildOf(git_folder, "HEAD");
  const std::optional<Head> head =
      Head::Parse(ShowsHost(set, overlay, head_file) ? sides.start().Value()
                                                     : ReadRef(set.CopyOf(overlay, head_file)));
  if (!head) return std::nullopt;
  sides.run_head = *head;
  if (!head->branch.empty()) sides.run_head.commit = ValueOf(sides.run, head->branch);
  if (sides.run_head.commit.starts_with(kSymbolicPrefix)) return std::nullopt;
  return sides;
}

bool RefSides::HostWrote(const std::string& name) const {
  struct stat status;
  return ::lstat(ChildOf(git_folder, name).c_str(), &status) == 0 &&
         Nanoseconds(status.st_ctim) > started;
}

bool RefSides::HostMoved(const std::string& name) const {
  if (pinned != nullptr) return ValueOf(host, name) != ValueOf(pinned->refs, name);
  const std::string file = ChildOf(git_folder, name);
  if (struct stat status; ::lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode))
    return HostWrote(name);
  return HostWrote("packed-refs");
}

bool RefSides::HostMovedHead() const {
  if (pinned != nullptr) return host_head != pinned->head;
  return HostWrote("HEAD") || (!host_head.branch.empty() && HostMoved(host_head.branch));
}

}  // namespace cordon::overlay
