#include "runtime-enforcer/confined/gateway/http_message.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <cstdint>
#include <variant>

#include <llvm/ADT/StringExtras.h>

namespace cordon::enforcer {
namespace {

namespace http = boost::beast::http;
using Error = boost::beast::error_code;
using Text = boost::beast::string_view;

constexpr std::string_view kLastChunk = "0\r\n\r\n";

struct Parsed {
  HttpHead head;
  bool head_done = false;
  std::string_view body;
  HttpFields trailers;
};

template <bool kIsRequest>
class Parser : public http::basic_parser<kIsRequest> {
 public:
  explicit Parser(Parsed& parsed) : parsed_(parsed) {
    this->header_limit(kMaxHeadBytes);
    this->body_limit(UINT64_MAX);
  }

 private:
  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    parsed_.head = {
        .method = std::string(method), .target = std::string(target), .version = version};
  }
  void on_response_impl(int status, Text reason, int version, Error& /*error*/) override {
    parsed_.head = {.status = status, .reason = std::string(reason), .version = version};
  }
  void on_field_impl(http::field /*field*/, Text name, Text value, Error& error) override {
    HttpFields& fields = parsed_.head_done ? parsed_.trailers : parsed_.head.fields;
    if (fields.size() >= kMaxFields) error = http::error::header_limit;
    fields.emplace_back(name, value);
  }
  // Newer versions of Boost give trailers to this one, and older ones to on_field_impl.
  // NOLINTNEXTLINE(modernize-use-override): the older ones have nothing to override.
  void on_trailer_field_impl(http::field field, Text name, Text value, Error& error) {
    on_field_impl(field, name, value, error);
  }
  void on_header_impl(Error& /*error*/) override { parsed_.head_done = true; }
  size_t on_body_impl(Text body, Error& /*error*/) override {
    parsed_.body = {body.data(), body.size()};
    return body.size();
  }
  size_t on_chunk_body_impl(uint64_t /*left*/, Text body, Error& error) override {
    return on_body_impl(body, error);
  }
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Error& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override {}

  Parsed& parsed_;
};

bool SameName(std::string_view a, std::string_view b) {
  return llvm::StringRef(a).equals_insensitive(b);
}

// Whether a line ends without a carriage return, or starts with space and so continues a field.
bool HasLooseLine(std::string_view head) {
  for (size_t at = head.find('\n'); at != std::string_view::npos; at = head.find('\n', at + 1)) {
    if (at == 0 || head[at - 1] != '\r') return true;
    if (at + 1 < head.size() && (head[at + 1] == ' ' || head[at + 1] == '\t')) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string_view> HttpHead::Values(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [own_name, value] : fields) {
    if (SameName(own_name, name)) values.emplace_back(value);
  }
  return values;
}

bool HttpHead::Lists(std::string_view name, std::string_view token) const {
  return std::ranges::any_of(Values(name), [&](llvm::StringRef value) {
    return llvm::any_of(llvm::split(value, ','),
                        [&](llvm::StringRef item) { return SameName(item.trim(), token); });
  });
}

void HttpHead::Remove(std::string_view name) {
  std::erase_if(fields, [&](const auto& field) { return SameName(field.first, name); });
}

void HttpHead::Set(std::string_view name, std::string value) {
  Remove(name);
  fields.emplace_back(name, std::move(value));
}

std::optional<uint64_t> HttpHead::ContentLength() const {
  const std::vector<std::string_view> values = Values("content-length");
  uint64_t length = 0;
  if (values.empty() || !llvm::to_integer(values[0], length, 10)) return std::nullopt;
  return length;
}

std::string HttpHead::ToString() const {
  const char* const protocol = version == 10 ? "HTTP/1.0" : "HTTP/1.1";
  std::string text = method.empty() ? protocol + (" " + std::to_string(status) + " " + reason)
                                    : method + " " + target + " " + protocol;
  text += "\r\n";
  AppendFields(text, fields);
  return text;
}

bool IsBodiless(const HttpHead& request, const HttpHead& reply) {
  return request.method == "HEAD" || reply.status < 200 || reply.status == 204 ||
         reply.status == 304;
}

void AppendFields(std::string& out, const HttpFields& fields) {
  for (const auto& [name, value] : fields)
    out.append(name).append(": ").append(value).append("\r\n");
  out += "\r\n";
}

void AppendChunk(std::string& out, std::string_view bytes) {
  if (bytes.empty()) return;
  out.append(llvm::utohexstr(bytes.size(), /*LowerCase=*/true))
      .append("\r\n")
      .append(bytes)
      .append("\r\n");
}

struct HttpReader::State : Parsed {
  std::variant<std::monostate, Parser<true>, Parser<false>> parser;
  size_t searched = 0;  // How much of an unfinished head has been looked at.
  bool chunked = false;
  bool wants_more = false;  // A chunk's header is incomplete.
  bool ends_at_close = false;
  bool keeps_alive = false;
  std::string error;

  Step Fail(std::string why) {
    error = std::move(why);
    return Step::kError;
  }

  // Beast is given only whole heads, so that the limit does not depend on how one was split.
  template <typename AnyParser>
  Step ReadHead(AnyParser& beast, std::string_view& input) {
    while (searched < 2 && input.starts_with("\r\n")) input.remove_prefix(2);
    const std::string_view window = input.substr(0, kMaxHeadBytes);
    const size_t from = searched > 3 ? searched - 3 : 0;
    const size_t end = window.find("\r\n\r\n", from);
    const size_t size = end == std::string_view::npos ? window.size() : end + 4;
    const size_t unseen = from > 0 && window[from] == '\n' ? from - 1 : from;
    if (HasLooseLine(window.substr(unseen, size - unseen))) {
      return Fail("a line of the head is folded, or does not end in CR LF");
    }
    searched = size;
    if (end == std::string_view::npos) {
      return size < kMaxHeadBytes ? Step::kNeedMore : Fail("the head is longer than 64 KiB");
    }
    Error failure;
    beast.put(boost::asio::const_buffer(input.data(), size), failure);
    if (failure || !head_done) return Fail("the head is not HTTP/1: " + failure.message());
    input.remove_prefix(size);
    head.has_body = !beast.is_done();
    chunked = beast.chunked() && !beast.is_done();
    ends_at_close = beast.need_eof();
    keeps_alive = beast.keep_alive();
    return Step::kHead;
  }

  template <typename AnyParser>
  Step Next(AnyParser& beast, std::string_view& input) {
    if (!head_done) return ReadHead(beast, input);
    while (!beast.is_done()) {
      if (input.empty()) return Step::kNeedMore;
      // Beast asserts if it is twice given less than the shortest possible last chunk.
      if (wants_more && input.starts_with('0') && input.size() < kLastChunk.size()) {
        return Step::kNeedMore;
      }
      body = {};
      Error failure;
      const size_t offered = std::min(input.size(), kMaxHeadBytes);
      input.remove_prefix(beast.put(
          boost::asio::const_buffer(input.data(), chunked ? offered : input.size()), failure));
      wants_more = failure == http::error::need_more;
      if (wants_more) {
        return offered < kMaxHeadBytes ? Step::kNeedMore : Fail("a chunk's header is too long");
      }
      if (failure) return Fail("the body's framing is broken: " + failure.message());
      if (!body.empty()) return Step::kBody;
    }
    return Step::kEnd;
  }
};

HttpReader::HttpReader(Expect expect) : state_(std::make_unique<State>()) {
  if (expect == Expect::kRequest) {
    state_->parser.emplace<Parser<true>>(*state_);
  } else {
    state_->parser.emplace<Parser<false>>(*state_).skip(expect == Expect::kResponseToHead);
  }
}

HttpReader::~HttpReader() = default;

HttpReader::Step HttpReader::Next(std::string_view& input) {
  if (!state_->error.empty()) return Step::kError;
  try {
    if (auto* const parser = std::get_if<Parser<true>>(&state_->parser))
      return state_->Next(*parser, input);
    return state_->Next(std::get<Parser<false>>(state_->parser), input);
  } catch (const std::length_error&) {
    return state_->Fail("a folded trailer is too long");  // Beast unfolds into a fixed buffer.
  }
}

HttpHead& HttpReader::head() { return state_->head; }
std::string_view HttpReader::body() const { return state_->body; }
const HttpFields& HttpReader::trailers() const { return state_->trailers; }
const std::string& HttpReader::error() const { return state_->error; }
bool HttpReader::chunked() const { return state_->chunked; }
bool HttpReader::ends_at_close() const { return state_->ends_at_close; }
bool HttpReader::keeps_alive() const { return state_->keeps_alive; }

}  // namespace cordon::enforcer
