// The requests that change files.
#include <fcntl.h>
#include <sys/xattr.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "runtime-enforcer/inside/call_server/files/requests.h"
#include "runtime-enforcer/protocols/files/file_draft.h"
#include "runtime-enforcer/protocols/files/plain_calls.h"
#include "runtime-enforcer/protocols/files/tree_writer.h"

namespace cordon::enforcer::files {
namespace {

using Step = Failure::Step;

constexpr int kMaxLinksFollowed = 40;

// `..` is left for the kernel, because what it means depends on links.
struct SplitPath {
  explicit SplitPath(const std::string& path) {
    const size_t last = path.find_last_not_of('/');
    if (last == std::string::npos) return;
    const size_t slash = path.rfind('/', last);
    folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
    name = path.substr(slash + 1, last - slash);
  }

  bool is_dots() const { return name == "." || name == ".."; }

  std::string folder = "/";
  std::string name = ".";
};

bool IsFolder(const std::string& path) {
  struct stat found;
  return ::stat(path.c_str(), &found) == 0 && S_ISDIR(found.st_mode);
}

int MakeFolders(const std::string& path) {
  for (bool has_parent = false;; has_parent = true) {
    if (::mkdir(path.c_str(), ACCESSPERMS) == 0) return 0;
    const int error = errno;
    if (error == EEXIST && IsFolder(path)) return 0;
    const std::string parent = SplitPath(path).folder;
    if (error != ENOENT || has_parent || parent == path) return error;
    if (const int above = MakeFolders(parent)) return above;
  }
}

UniqueFd OpenParent(const std::string& path, bool makes_it) {
  const auto open = [&] {
    return UniqueFd(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  };
  if (UniqueFd folder = open(); folder || errno != ENOENT || !makes_it) return folder;
  errno = MakeFolders(path);
  return errno == 0 ? open() : UniqueFd();
}

// Where `path` leads if it is a symbolic link, whether or not anything is there.
std::string FollowLinks(std::string path) {
  for (int followed = 0; followed < kMaxLinksFollowed; ++followed) {
    const std::optional<std::string> text = ReadLinkText(AT_FDCWD, path);
    if (!text) break;
    path = text->starts_with('/') ? *text : Beneath(SplitPath(path).folder, *text);
  }
  return path;
}

std::string PlaceIn(int folder, const std::string& name) {
  const std::string place = PlaceOf(folder);
  return place.empty() || name == "." ? place : Beneath(place, name);
}

// Whether a new file under its name would lack something: its other names, its owner or attributes.
bool IsIrreplaceable(int file, const struct stat& found) {
  if (!S_ISREG(found.st_mode) || found.st_nlink > 1 || found.st_uid != ::geteuid() ||
      found.st_gid != ::getegid()) {
    return true;
  }
  std::array<char, 1024> buffer;
  const ssize_t size = ::flistxattr(file, buffer.data(), buffer.size());
  if (size < 0) return errno == ERANGE;
  const std::string_view names(buffer.data(), size);
  return names.find("user.") != std::string_view::npos ||
         names.find("system.posix_acl") != std::string_view::npos;
}

struct WritePlan {
  std::string path;
  FileDraft::InPlace in_place = FileDraft::InPlace::kIfNeeded;
  std::optional<mode_t> mode;
};

// Opens the file as any program would, so that a rename cannot replace what may not be written.
std::optional<Failure> PlanWrite(WritePlan& plan) {
  const auto open = [&] {
    return UniqueFd(
        ::open(plan.path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  };
  UniqueFd file = open();
  if (!file && errno == ELOOP) {
    plan.path = FollowLinks(plan.path);
    file = open();
  }
  if (!file && errno == ENOENT) {
    if (!plan.path.ends_with('/') && !SplitPath(plan.path).is_dots()) return std::nullopt;
    return Failure{Step::kWrite, EISDIR};
  }
  if (!file && errno == ENXIO) return Failure{Step::kNotRegular, EINVAL};
  // A program that is running can still be replaced.
  if (!file && errno != ETXTBSY) return Failure{Step::kWrite, errno};
  struct stat found;
  if ((file ? ::fstat(file.get(), &found) : ::stat(plan.path.c_str(), &found)) != 0)
    return Failure{Step::kWrite, errno};
  if (!S_ISREG(found.st_mode) && !S_ISCHR(found.st_mode)) return Failure{Step::kNotRegular, EINVAL};
  if (file && IsIrreplaceable(file.get(), found)) {
    plan.in_place = FileDraft::InPlace::kAlways;
  } else {
    plan.mode = found.st_mode;
  }
  return std::nullopt;
}

int ReceiveContent(HostLink& host, FileDraft& draft) {
  while (true) {
    const std::optional<ToSandbox> message = host.Next();
    const Data* const data = message ? std::get_if<Data>(&*message) : nullptr;
    if (data == nullptr) return ECANCELED;
    if (const int error = draft.Write(data->bytes)) return error;
    if (data->is_last) return 0;
  }
}

// Goes on after a failure, as `rm -r` does. Returns whether `name` is gone.
bool RemoveName(HostLink& host, int parent, const std::string& name, const std::string& path,
                size_t depth_left) {
  const auto fail = [&](Step step, int error) {
    if (error == ENOENT && !path.empty()) return true;
    host.Fail(step, error, path.substr(0, kMaxPathBytes));
    return false;
  };
  if (::unlinkat(parent, name.c_str(), 0) == 0) return true;
  if (errno != EISDIR) return fail(Step::kRemove, errno);
  if (::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) return true;
  if (depth_left == 0 && !path.empty()) return fail(Step::kTooDeep, ENAMETOOLONG);
  if (depth_left == 0 || (errno != ENOTEMPTY && errno != EEXIST)) return fail(Step::kRemove, errno);
  const UniqueFd folder = OpenFolder(parent, name, O_RDONLY);
  const std::optional<std::vector<Name>> names = folder ? ReadNames(folder.get()) : std::nullopt;
  if (!names) return fail(Step::kList, errno);
  bool is_empty = true;
  for (const Name& each : *names)
    is_empty &= RemoveName(host, folder.get(), each.text, Beneath(path, each.text), depth_left - 1);
  if (!is_empty) return false;
  return ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || fail(Step::kRemove, errno);
}

// Passes the tree's messages to `writer` until the tree is whole, or its root has failed.
void ReceiveEntries(HostLink& host, TreeWriter& writer, ToSandbox first, const bool& has_failed) {
  size_t depth = 0;
  for (std::optional<ToSandbox> message = std::move(first); message; message = host.Next()) {
    bool is_in_file = false;
    if (const auto* const entry = std::get_if<Entry>(&*message)) {
      depth += entry->status.type == FileType::kFolder ? 1 : 0;
      is_in_file = !entry->data.is_last;
      writer.Add(*entry);
    } else if (const auto* const data = std::get_if<Data>(&*message)) {
      is_in_file = !data->is_last;
      writer.Add(*data);
    } else if (const auto* const failure = std::get_if<Failure>(&*message)) {
      if (!failure->is_note()) host.NoteFailure();
      writer.Add(*failure);
    } else if (depth > 0) {
      --depth;
      writer.Add(Leave{});
    }
    if (has_failed || (depth == 0 && !is_in_file)) return;
  }
  host.NoteFailure();
}

}  // namespace

void Serve(HostLink& host, const Write& request) {
  WritePlan plan{request.path};
  if (const std::optional<Failure> failure = PlanWrite(plan)) return host.Send(*failure);
  if (request.appends) plan = {plan.path, FileDraft::InPlace::kAppend};
  if (request.mode) plan.mode = *request.mode;
  const SplitPath target(plan.path);
  const UniqueFd folder = OpenParent(target.folder, request.makes_parents);
  if (!folder) return host.Fail(Step::kWrite, errno);
  host.Send(Placed{PlaceIn(folder.get(), target.name)});

  FileDraft draft(folder.get(), target.name, plan.in_place);
  const mode_t mode = plan.mode.value_or(DEFFILEMODE) & ACCESSPERMS;
  int error = draft.Open(mode);
  struct stat opened;
  if (error == 0 && plan.mode &&
      (::fstat(draft.fd(), &opened) != 0 ||
       ((opened.st_mode & ACCESSPERMS) != mode && ::fchmod(draft.fd(), mode) != 0))) {
    error = errno;
  }
  if (error == 0) error = ReceiveContent(host, draft);
  if (error == 0) error = draft.Commit();
  if (error != 0) host.Fail(Step::kWrite, error);
}

void Serve(HostLink& host, const MakeFolder& request) {
  if (const int error = MakeFolders(request.path)) host.Fail(Step::kMakeFolder, error);
}

void Serve(HostLink& host, const Remove& request) {
  if (SplitPath(request.path).is_dots()) return host.Fail(Step::kRemove, EINVAL);
  RemoveName(host, AT_FDCWD, request.path, "", request.recursive ? kMaxDepth : 0);
}

void Serve(HostLink& host, const Rename& request) {
  if (::rename(request.path.c_str(), request.to.c_str()) != 0) host.Fail(Step::kRename, errno);
}

void Serve(HostLink& host, const ReceiveTree& request) {
  std::optional<ToSandbox> first = host.Next();
  const Entry* const root = first ? std::get_if<Entry>(&*first) : nullptr;
  if (root == nullptr) return host.NoteFailure();
  const bool is_folder = IsFolder(request.path);
  if (!is_folder && request.path.ends_with('/') && root->status.type != FileType::kFolder)
    return host.Fail(Step::kWrite, ENOTDIR);
  SplitPath target(root->status.type == FileType::kLink ? request.path : FollowLinks(request.path));
  const bool goes_inside = is_folder && !request.is_exact && !request.name.empty();
  if (is_folder) {
    target.folder = request.path;
    target.name = goes_inside ? request.name : ".";
  }
  UniqueFd parent = OpenParent(target.folder, request.is_exact);
  if (!parent) return host.Fail(Step::kWrite, errno);
  host.Send(Placed{PlaceIn(parent.get(), target.name), goes_inside});

  ::umask(0);
  bool root_has_failed = false;
  TreeWriter writer(std::move(parent), target.name, TreeWriter::Side::kSandbox,
                    {.stored = [&](int error) { host.Send(Stored{error}); },
                     .failed =
                         [&](Failure failure) {
                           root_has_failed |= failure.path.empty();
                           host.Send(std::move(failure));
                         }});
  ReceiveEntries(host, writer, std::move(*first), root_has_failed);
}

}  // namespace cordon::enforcer::files
