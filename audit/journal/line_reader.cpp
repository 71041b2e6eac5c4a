#include "audit/journal/line_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

llvm::Error RequireRegularFile(const std::string& path) {
  struct stat status;
  if (::stat(path.c_str(), &status) != 0) return SysError("read", path);
  if (S_ISREG(status.st_mode)) return llvm::Error::success();
  return MakeError("cannot read " + Quoted(path) + ": it is not a regular file");
}

llvm::Error LineTooLong(const std::string& path) {
  return MakeError("cannot read " + Quoted(path) + ": a line is longer than the limit of " +
                   std::to_string(kMaxLineBytes) + " bytes");
}

}  // namespace

llvm::Expected<UniqueFd> OpenRegularFile(const std::string& path) {
  CORDON_TRY(RequireRegularFile(path));
  UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SysError("read", path);
  return file;
}

llvm::Expected<std::string> ReadRegularFile(const std::string& path, size_t max_bytes) {
  CORDON_TRY(RequireRegularFile(path));
  return ReadFile(path, max_bytes);
}

llvm::Expected<uint64_t> ForEachLine(const std::string& path,
                                     llvm::function_ref<bool(std::string_view)> visit) {
  CORDON_ASSIGN(const UniqueFd file, OpenRegularFile(path));
  std::array<char, 65536> buffer;
  std::string partial;  // The start of a line that goes on in the next read.
  while (const ssize_t count = ::read(file.get(), buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SysError("read", path);
    std::string_view rest(buffer.data(), count);
    for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      std::string_view line = rest.substr(0, end);
      if (!partial.empty()) line = partial.append(line);
      if (!visit(line)) return 0;
      partial.clear();
      rest.remove_prefix(end + 1);
    }
    if (partial.append(rest).size() > kMaxLineBytes) return LineTooLong(path);
  }
  return partial.size();
}

llvm::Expected<std::string> ReadLastLine(const std::string& path) {
  CORDON_ASSIGN(const UniqueFd file, OpenRegularFile(path));
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size < 0) return SysError("read", path);
  for (size_t window = 4096; window <= kMaxLineBytes; window *= 4) {
    std::string tail(std::min<size_t>(window, size), '\0');
    const off_t offset = size - std::ssize(tail);
    if (::pread(file.get(), tail.data(), tail.size(), offset) < 0) return SysError("read", path);
    tail.resize(tail.rfind('\n') + 1);
    if (!tail.empty()) tail.pop_back();
    const size_t start = tail.rfind('\n') + 1;
    if (start > 0 || offset == 0) return tail.substr(start);
  }
  return LineTooLong(path);
}

}  // namespace cordon::audit
