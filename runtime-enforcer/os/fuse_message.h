// Reading a FUSE request and writing its reply, within their bounds.
#pragma once

#include <linux/fuse.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <climits>

namespace cordon::enforcer {

// Reading a missing part marks the request as invalid, and returns zeros.
class FuseRequest {
 public:
  explicit FuseRequest(std::string_view bytes) : rest_(bytes), header_(Take<fuse_in_header>()) {}

  const fuse_in_header& header() const { return header_; }
  uint64_t node() const { return header_.nodeid; }
  bool ok() const { return ok_; }

  std::string_view Bytes(size_t count) {
    ok_ = ok_ && count <= rest_.size();
    const std::string_view taken = rest_.substr(0, ok_ ? count : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <typename T>
  T Take() {
    T value{};
    const std::string_view bytes = Bytes(sizeof value);
    if (ok_) std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  std::string Text() {
    const std::string_view text = Bytes(rest_.find('\0'));
    Bytes(1);
    return std::string(text);
  }
  // Reads one path component, which cannot lead out of its folder.
  std::string Name() {
    std::string name = Text();
    ok_ =
        ok_ && !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos;
    return name;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
  fuse_in_header header_;
};

struct FuseEntry {
  uint64_t inode;
  uint64_t next;  // The offset of the entry that follows.
  std::string_view name;
  uint32_t type;
};

struct FuseReply {
  int error = 0;
  std::string body;

  template <typename... T>
  static FuseReply Of(const T&... parts) {
    FuseReply reply;
    (reply.body.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
    return reply;
  }
  static FuseReply Failure(int error = errno) { return {error}; }
  // The reply for a call that returns 0 or sets errno.
  static FuseReply Status(int result) { return {result == 0 ? 0 : errno}; }

  // Adds a folder's entry, unless the reply would then exceed `most` bytes. READDIRPLUS wants what
  // a lookup would give before each.
  bool AddEntry(const FuseEntry& entry, size_t most, std::string_view lookup = {}) {
    const size_t end =
        body.size() + lookup.size() + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + entry.name.size());
    if (end > most) return false;
    body += lookup;
    body += Of(entry.inode, entry.next, static_cast<uint32_t>(entry.name.size()), entry.type).body;
    body.append(entry.name).resize(end);
    return true;
  }

  std::string Encode(uint64_t unique) const {
    const auto size = static_cast<uint32_t>(sizeof(fuse_out_header) + body.size());
    return Of(fuse_out_header{size, -error, unique}).body + body;
  }
};

}  // namespace cordon::enforcer
