// Reads HTTP/1 as it arrives, through Beast's parser, whose headers only http_message.cpp sees. The
// gateway never forwards the bytes that it read: it re-serialises each head and chunk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon::enforcer {

inline constexpr size_t kMaxHeadBytes = 64 << 10;
inline constexpr size_t kMaxFields = 256;

using HttpFields = std::vector<std::pair<std::string, std::string>>;

struct HttpHead {
  std::string method;  // Empty in a response.
  std::string target;
  int status = 0;
  std::string reason;
  int version = 11;  // 10 for HTTP/1.0, 11 for HTTP/1.1, and 20 for HTTP/2.
  HttpFields fields;
  bool has_body = false;  // A body or trailers may follow.

  // Names and tokens compare in any letter case.
  std::vector<std::string_view> Values(std::string_view name) const;
  bool Lists(std::string_view name, std::string_view token) const;
  void Remove(std::string_view name);
  void Set(std::string_view name, std::string value);  // Replaces every field of that name.
  std::optional<uint64_t> ContentLength() const;

  std::string ToString() const;
};

// Whether a reply has no body, whatever its fields say.
bool IsBodiless(const HttpHead& request, const HttpHead& reply);

// Also appends the empty line after them.
void AppendFields(std::string& out, const HttpFields& fields);
void AppendChunk(std::string& out, std::string_view bytes);  // Appends nothing if `bytes` is empty.

class HttpReader {
 public:
  enum class Expect { kRequest, kResponse, kResponseToHead };
  enum class Step { kNeedMore, kHead, kBody, kEnd, kError };

  explicit HttpReader(Expect expect);  // A reader handles one message.
  ~HttpReader();

  // Consumes bytes from the front of `input`. Pass the remainder again in the next call.
  Step Next(std::string_view& input);

  HttpHead& head();
  std::string_view body() const;  // After kBody: a piece of `input`.
  const HttpFields& trailers() const;
  const std::string& error() const;

  // After kHead.
  bool chunked() const;
  bool ends_at_close() const;
  bool keeps_alive() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cordon::enforcer
