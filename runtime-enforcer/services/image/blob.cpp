#include "runtime-enforcer/services/image/blob.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <llvm/ADT/StringRef.h>

#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::image {
namespace {

constexpr size_t kMaxSmallBytes = size_t{4} << 20;
constexpr size_t kMaxLayerBytes = size_t{64} << 30;

llvm::Error Compare(const std::string& path, const std::string& hex) {
  if (path.ends_with(hex)) return llvm::Error::success();
  return MakeError(Quoted(path) + " is damaged or was replaced: its digest is sha256:" + hex);
}

}  // namespace

llvm::Expected<std::string> BlobPath(const std::string& layout, const std::string& digest) {
  llvm::StringRef hex = digest;
  if (!hex.consume_front("sha256:") || hex.size() != 64 || !audit::IsHex(hex))
    return MakeError("the image has the digest " + Quoted(digest) + ", which is not a SHA-256");
  return layout + "/blobs/sha256/" + hex.str();
}

llvm::Expected<std::string> ReadSmallBlob(const std::string& layout, const std::string& digest) {
  CORDON_ASSIGN(const std::string path, BlobPath(layout, digest));
  CORDON_ASSIGN(std::string text, audit::ReadRegularFile(path, kMaxSmallBytes));
  CORDON_TRY(Compare(path, Sha256Hex(text)));
  return text;
}

llvm::Expected<UniqueFd> CopyBlob(const std::string& layout, const std::string& digest,
                                  const std::string& scratch) {
  CORDON_ASSIGN(const std::string path, BlobPath(layout, digest));
  CORDON_ASSIGN(const UniqueFd blob, audit::OpenRegularFile(path));
  if (static_cast<size_t>(::lseek(blob.get(), 0, SEEK_END)) > kMaxLayerBytes)
    return MakeError(Quoted(path) + " is larger than 64 GiB");
  const std::string name = scratch + "/blob";
  UniqueFd copy(::open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, audit::kFileMode));
  if (!copy || ::unlink(name.c_str()) != 0) return SysError("create", name);
  off_t offset = 0;
  while (const ssize_t count = ::sendfile(copy.get(), blob.get(), &offset, size_t{1} << 30)) {
    if (count < 0) return SysError("copy", path);
  }
  ::lseek(copy.get(), 0, SEEK_SET);
  CORDON_ASSIGN(const Digest actual, Sha256OfFile(copy.get(), path));
  CORDON_TRY(Compare(path, Hex(actual)));
  ::lseek(copy.get(), 0, SEEK_SET);
  return copy;
}

}  // namespace cordon::image
