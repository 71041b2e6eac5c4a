#include "audit/index/line_cursor.h"

#include <unistd.h>

#include <algorithm>

#include "audit/journal/line_reader.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kSmallRead = 4096;
constexpr size_t kLargeRead = size_t{256} << 10;

}  // namespace

llvm::Error LineCursor::Open(const std::string& path) {
  if (file_ && path == path_) return llvm::Error::success();
  file_.Reset();
  path_ = path;
  start_ = filled_ = 0;
  CORDON_ASSIGN(file_, OpenRegularFile(path));
  return llvm::Error::success();
}

llvm::Expected<std::optional<std::string_view>> LineCursor::At(uint64_t offset) {
  size_t wanted = kSmallRead;
  if (offset >= start_ && offset - start_ <= filled_) {
    const std::string_view rest = std::string_view(buffer_.data(), filled_).substr(offset - start_);
    if (const size_t end = rest.find('\n'); end != std::string_view::npos) {
      return rest.substr(0, end);
    }
    wanted = std::clamp(4 * filled_, kSmallRead, kLargeRead);
  }
  for (;; wanted = std::min(4 * wanted, kMaxLineBytes)) {
    if (buffer_.size() < wanted) buffer_.resize(wanted);
    start_ = offset;
    filled_ = 0;
    const ssize_t count = ::pread(file_.get(), buffer_.data(), wanted, static_cast<off_t>(offset));
    if (count < 0) return SysError("read", path_);
    filled_ = count;
    const std::string_view bytes(buffer_.data(), filled_);
    if (const size_t end = bytes.find('\n'); end != std::string_view::npos) {
      return bytes.substr(0, end);
    }
    if (filled_ < wanted) return std::nullopt;
    if (wanted == kMaxLineBytes) {
      return MakeError("a line of " + Quoted(path_) + " is longer than " +
                       std::to_string(kMaxLineBytes) + " bytes");
    }
  }
}

}  // namespace cordon::audit
