#include "runtime-enforcer/monitor/observe/tripwire_files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "runtime-enforcer/monitor/observe/file_judge.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kLasting = UINT32_MAX;  // Seconds for which the kernel may keep an answer.
constexpr mode_t kFolderNode = S_IFDIR | 0755;

mode_t ModeOfTarget(const MountStep& step) {
  if (step.kind == MountStep::Kind::kSymlink) return S_IFLNK | ACCESSPERMS;
  return step.is_folder ? kFolderNode : S_IFREG | 0444;
}

}  // namespace

TripwireFiles::TripwireFiles(LaunchSpec& launch, const std::string& home)
    : nodes_{{kFolderNode, "/"}}, common_{.uid = ::geteuid(), .gid = ::getegid()} {
  common_.atime = common_.mtime = common_.ctime = std::time(nullptr);
  std::vector<MountStep>& steps = launch.mounts;
  std::vector<bool>& serves = launch.tripwire.serves;
  serves.assign(steps.size(), false);
  serves[0] = true;
  const uint64_t own_nodes = Add(FUSE_ROOT_ID, "proc", {kFolderNode, "/proc"});
  // For each mount so far, the node that holds the mount points in it, or 0.
  std::map<std::string, uint64_t> tops = {{"/", FUSE_ROOT_ID}};
  for (size_t i = 1; i < steps.size(); ++i) {
    MountStep& step = steps[i];
    const auto add_own = [&](mode_t mode) {
      serves[i] = true;
      return Add(own_nodes, std::to_string(i), {mode, step.target});
    };
    if (step.IsCover()) {
      if (step.Hides() && !step.ShowsContent() && !IsWithin(step.target, "/proc"))
        add_own(step.is_folder ? S_IFDIR : S_IFREG);
      continue;
    }
    std::string holder = ParentOf(step.target);
    while (!tops.contains(holder)) holder = ParentOf(holder);
    const uint64_t top = tops[holder];
    if (top != 0 && std::exchange(step.make_target, false)) AddTarget(top, step);
    const bool is_home = step.kind == MountStep::Kind::kTmpfs && step.target == home;
    tops[step.target] = is_home ? add_own(S_IFDIR | 0700) : step.unmounted ? top : 0;
  }
}

uint64_t TripwireFiles::Add(uint64_t folder, const std::string& name, Node node) {
  const auto [entry, is_new] =
      nodes_[folder - FUSE_ROOT_ID].children.try_emplace(name, nodes_.size() + FUSE_ROOT_ID);
  const uint64_t id = entry->second;
  if (is_new) nodes_.push_back(std::move(node));
  return id;
}

void TripwireFiles::AddTarget(uint64_t top, const MountStep& step) {
  uint64_t folder = top;
  for (const std::string& path : FoldersBetween(At(top).path, step.target))
    folder = Add(folder, LeafOf(path), {kFolderNode, path});
  const bool has_content = step.kind == MountStep::Kind::kSymlink || step.unmounted;
  Add(folder, LeafOf(step.target),
      {ModeOfTarget(step), step.target, has_content ? step.source : ""});
}

fuse_attr TripwireFiles::AttributesOf(uint64_t id) const {
  fuse_attr attributes = common_;
  attributes.ino = id;
  attributes.mode = At(id).mode;
  attributes.size = At(id).content.size();
  attributes.nlink = 1;
  return attributes;
}

FuseReply TripwireFiles::EntryOf(uint64_t id) const {
  return FuseReply::Of(fuse_entry_out{.nodeid = id,
                                      .entry_valid = At(id).trips_each_time() ? 0 : kLasting,
                                      .attr_valid = kLasting,
                                      .attr = AttributesOf(id)});
}

FuseReply TripwireFiles::Lookup(const Node& folder, const std::string& name, OnTrip trip) const {
  if (folder.is_hidden()) {
    trip(folder.path);
    return FuseReply::Failure(EACCES);
  }
  std::string path = ChildOf(folder.path, name);
  if (const auto found = folder.children.find(name); found != folder.children.end()) {
    if (At(found->second).trips_each_time()) trip(std::move(path));
    return EntryOf(found->second);
  }
  // What the host lacks too is no denial, so the kernel may remember its absence for a second.
  if (TypeOnHost(path) == 0) return FuseReply::Of(fuse_entry_out{.entry_valid = 1});
  trip(std::move(path));
  return FuseReply::Failure(ENOENT);
}

FuseReply TripwireFiles::List(uint64_t id, const fuse_read_in& wanted) const {
  std::vector<std::pair<std::string, uint64_t>> entries = {{".", id}, {"..", FUSE_ROOT_ID}};
  entries.insert(entries.end(), At(id).children.begin(), At(id).children.end());
  FuseReply reply;
  for (uint64_t next = wanted.offset; next < entries.size(); ++next) {
    const auto& [name, child] = entries[next];
    if (!reply.AddEntry({child, next + 1, name, IFTODT(At(child).mode)}, wanted.size,
                        EntryOf(child).body))
      break;
  }
  return reply;
}

std::optional<FuseReply> TripwireFiles::Answer(FuseRequest& request, OnTrip trip) const {
  const uint32_t opcode = request.header().opcode;
  if (opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET || opcode == FUSE_INTERRUPT)
    return std::nullopt;
  if (opcode == FUSE_INIT) {
    return FuseReply::Of(
        fuse_init_out{.major = FUSE_KERNEL_VERSION,
                      .minor = FUSE_KERNEL_MINOR_VERSION,
                      .max_readahead = request.Take<fuse_init_in>().max_readahead,
                      .flags = FUSE_PARALLEL_DIROPS | FUSE_CACHE_SYMLINKS | FUSE_DO_READDIRPLUS});
  }
  const uint64_t id = request.node();
  if (id - FUSE_ROOT_ID >= nodes_.size()) return FuseReply::Failure(ENOSYS);
  const Node& node = At(id);
  const auto refuse = [&] {
    trip(node.path);
    return FuseReply::Failure(EACCES);
  };
  switch (opcode) {
    case FUSE_LOOKUP:
      return Lookup(node, request.Name(), trip);
    case FUSE_GETATTR:
      return FuseReply::Of(fuse_attr_out{.attr_valid = kLasting, .attr = AttributesOf(id)});
    case FUSE_READLINK:
      return FuseReply{.body = node.content};
    case FUSE_ACCESS:
      return node.is_hidden() && request.Take<fuse_access_in>().mask != F_OK ? refuse()
                                                                             : FuseReply();
    case FUSE_OPEN:
    case FUSE_OPENDIR:
      if (node.is_hidden()) return refuse();
      return FuseReply::Of(fuse_open_out{.open_flags = FOPEN_KEEP_CACHE});
    case FUSE_READ: {
      const auto wanted = request.Take<fuse_read_in>();
      return FuseReply{.body =
                           llvm::StringRef(node.content).substr(wanted.offset, wanted.size).str()};
    }
    case FUSE_READDIRPLUS:
      return List(id, request.Take<fuse_read_in>());
    case FUSE_STATFS:
      return FuseReply::Of(fuse_statfs_out{{.bsize = 4096, .namelen = NAME_MAX, .frsize = 4096}});
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
      return FuseReply();
    default:
      return FuseReply::Failure(ENOSYS);
  }
}

}  // namespace cordon::enforcer
