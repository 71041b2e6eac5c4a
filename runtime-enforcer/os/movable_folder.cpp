#include "runtime-enforcer/os/movable_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "support/folders.h"

namespace cordon::enforcer {
namespace {

constexpr int kMaxMovedDepth = 256;  // Each level holds two descriptors.

struct NameInFolder {
  int folder;
  const char* name;
};

bool RenameToNew(NameInFolder from, NameInFolder to) {
  return ::renameat2(from.folder, from.name, to.folder, to.name, RENAME_NOREPLACE) == 0;
}

UniqueFd OpenOnSameMount(NameInFolder place) {
  return OpenStrictly(place.folder, place.name, O_RDONLY | O_DIRECTORY,
                      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

// Empties the folder `from` into the folder `to`, which it makes if that is absent.
bool MoveContent(NameInFolder from, NameInFolder to, HiddenTest is_hidden,
                 const std::string& prefix = "", int depth = 0) {
  const UniqueFd source = OpenOnSameMount(from);
  struct stat status;
  if (!source || depth > kMaxMovedDepth || ::fstat(source.get(), &status) != 0) return false;
  const auto entries = ToOptional(ListFolder(".", source.get()));
  if (!entries || (::mkdirat(to.folder, to.name, S_IRWXU) != 0 && errno != EEXIST)) return false;
  const UniqueFd target = OpenOnSameMount(to);
  bool moved =
      target && ::fchmod(source.get(), S_IRWXU) == 0 && ::fchmod(target.get(), S_IRWXU) == 0;
  for (auto entry = entries->begin(); moved && entry != entries->end(); ++entry) {
    const NameInFolder old{source.get(), entry->name.c_str()};
    const NameInFolder next{target.get(), old.name};
    const std::string within = prefix + entry->name;
    moved = !is_hidden(within);
    if (!moved || RenameToNew(old, next)) continue;
    // EACCES is for a read-only folder, and EEXIST for one that is being put back.
    moved = (errno == EXDEV || errno == EACCES || errno == EEXIST) &&
            MoveContent(old, next, is_hidden, within + "/", depth + 1) &&
            ::unlinkat(old.folder, old.name, AT_REMOVEDIR) == 0;
  }
  const std::array times = {status.st_atim, status.st_mtim};
  for (const int folder : {source.get(), target.get()}) {
    ::fchmod(folder, status.st_mode & ALLPERMS);
    ::futimens(folder, times.data());
  }
  return moved;
}

}  // namespace

void MakeMovable(int parent, const std::string& name, HiddenTest is_hidden) {
  const NameInFolder folder{parent, name.c_str()};
  const std::string spare_name = ".cordon-moving-" + std::to_string(::getpid());
  const NameInFolder spare{parent, spare_name.c_str()};
  // Only a rename tells whether the folder needs this.
  if (RenameToNew(folder, spare)) {
    RenameToNew(spare, folder);
    return;
  }
  if (errno != EXDEV) return;
  if (MoveContent(folder, spare, is_hidden) &&
      ::renameat(parent, spare.name, parent, folder.name) == 0)
    return;
  MoveContent(spare, folder, [](const std::string&) { return false; });
  ::unlinkat(parent, spare.name, AT_REMOVEDIR);
}

}  // namespace cordon::enforcer
