// The private folders that a microVM's guest sends for a snapshot.
#include "runtime-enforcer/services/snapshot/files/archive.h"

#include <fcntl.h>

#include "runtime-enforcer/services/snapshot/files/content.h"
#include "runtime-enforcer/services/snapshot/files/write.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using snapshot::Entry;

bool Restore(std::string_view bytes, const std::string& folder) {
  const UniqueFd archive = llvm::cantFail(MemoryFile(bytes));
  const auto folders = ToOptional(snapshot::ReadArchive(archive.get()));
  if (!folders) return false;
  bool written = true;
  for (const auto& [name, tree] : *folders) {
    const TemporaryFolder outer = llvm::cantFail(TemporaryFolder::Make(folder, "outer"));
    const std::string inner = outer.path() + "/inner";
    llvm::cantFail(MakeDirectories(inner, 0700));
    const UniqueFd top = OpenStrictly(AT_FDCWD, inner.c_str(), O_PATH | O_DIRECTORY);
    const snapshot::Tree layer = snapshot::Difference({}, tree);
    CORDON_CHECK(snapshot::Describe(snapshot::Stack({}, layer, snapshot::Ground::kNothing)) ==
                     snapshot::Describe(tree),
                 "the layer shows what was listed");
    written &= !llvm::errorToBool(snapshot::Write(layer, top.get(), name));
    CORDON_CHECK(llvm::cantFail(ListFolder(outer.path())).size() == 1,
                 "nothing is made outside the layer");
  }
  return written;
}

std::string Seed(const std::string& content, const std::string& group) {
  const TemporaryFolder folder = llvm::cantFail(TemporaryFolder::Make(TemporaryRoot(), "seed"));
  llvm::cantFail(ReplaceFile(folder.path() + "/f", content, 0600));
  const UniqueFd top = OpenStrictly(AT_FDCWD, folder.path().c_str(), O_PATH | O_DIRECTORY);
  snapshot::ContentDigest digest;
  digest.Add(0, content);
  const snapshot::Item file{{.mode = 0644,
                             .size = content.size(),
                             .used = content.size(),
                             .content = digest.Finish(content.size()),
                             .group = group},
                            {top.get(), "/f"}};
  const snapshot::Tree tree = {{"/d", {{.type = Entry::Type::kFolder, .mode = 0755}}},
                               {"/d/f", file},
                               {"/e", {{.type = Entry::Type::kLink, .content = ".."}}},
                               {"/f", file},
                               {"/p", {{.type = Entry::Type::kPipe, .mode = 0600}}}};
  std::string bytes;
  llvm::cantFail(snapshot::WriteArchive({{"/tmp", tree}}, {}, [&](std::string_view part) {
    bytes += part;
    return llvm::Error::success();
  }));
  return bytes;
}

}  // namespace

Subject Archive() { return {Restore, {Seed("text", ""), Seed("linked", "g")}}; }

}  // namespace cordon::fuzz
