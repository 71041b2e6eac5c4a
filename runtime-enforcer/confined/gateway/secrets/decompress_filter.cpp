// Asks for a reply that is not compressed, and decompresses one that is all the same, so that it
// can be masked. A reply in a coding that the gateway cannot read is withheld.
#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"
#include "runtime-enforcer/confined/gateway/secrets/frames.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"

namespace cordon::enforcer {
namespace {

// A client that did not ask for a coding, such as S3's, may want a stored object byte for byte. One
// of up to this size is checked whole, and passed on as it is if it holds no secret.
constexpr size_t kMaxStoredBytes = 8 << 20;
constexpr size_t kMaxInflatedBytes = 64 << 20;  // For such an object, and for a gRPC message.

// Servers send these in Content-Encoding, and they change no byte.
constexpr std::array<llvm::StringLiteral, 7> kNoCodings = {
    "", "identity", "chunked", "none", "utf-8", "binary", "aws-chunked"};

std::vector<std::string> CodingsIn(const HttpHead& head, std::string_view field) {
  std::vector<std::string> codings;
  for (const std::string_view value : head.Values(field)) {
    for (const llvm::StringRef item : llvm::split(value, ',')) {
      std::string coding = item.split(';').first.trim().lower();
      if (!llvm::is_contained(kNoCodings, coding)) codings.push_back(std::move(coding));
    }
  }
  return codings;
}

class DecompressFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void RequestHead(HttpHead head) override {
    accepted_ = CodingsIn(head, "accept-encoding");
    head.Set("Accept-Encoding", "identity");
    for (const char* const field : {"grpc-accept-encoding", "connect-accept-encoding"}) {
      if (!head.Values(field).empty()) head.Set(field, "identity");
    }
    link().RequestHead(std::move(head));
  }

  void ReplyHead(HttpHead head) override {
    if (!head.has_body) return link().ReplyHead(std::move(head));
    if (!CodingsIn(head, "transfer-encoding").empty())
      return WithholdReply(link(), "it has a Transfer-Encoding other than chunked");
    std::vector<std::string> codings = CodingsIn(head, "content-encoding");
    const bool whole_body = !codings.empty();
    for (const char* const field : {"grpc-encoding", "connect-content-encoding"})
      llvm::append_range(codings, CodingsIn(head, field));
    if (codings.empty()) return link().ReplyHead(std::move(head));
    coding_ = llvm::join(codings, ", ");
    decompressor_ = Decompressor::For(coding_);
    if (!decompressor_) return WithholdReply(link(), "it is compressed with " + coding_);
    if (head.status == 206) return WithholdReply(link(), "it is a range of compressed data");
    if (!whole_body) {
      messages_.emplace(FrameReader::Format::kGrpc);
    } else if (!llvm::is_contained(accepted_, coding_) &&
               head.ContentLength().value_or(UINT64_MAX) <= kMaxStoredBytes) {
      stored_ = std::move(head);
      return;
    }
    PassPlainHead(std::move(head));
  }

  void ReplyBody(std::string_view piece) override {
    if (!decompressor_) return link().ReplyBody(piece);
    input_ += piece;
    if (!stored_) Pump();
  }

  void ReplyEnd(HttpFields trailers) override {
    if (!decompressor_) return link().ReplyEnd(std::move(trailers));
    if (stored_) {
      const auto plain = Decompressor::For(coding_)->Whole(input_, kMaxInflatedBytes);
      if (plain && !link().context().secrets.values().Find(*plain)) {
        link().ReplyHead(std::move(*stored_));
        if (!input_.empty()) link().ReplyBody(input_);
        return link().ReplyEnd(std::move(trailers));
      }
      PassPlainHead(std::move(*stored_));
    }
    trailers_ = std::move(trailers);
    Pump();
  }

 private:
  void PassPlainHead(HttpHead head) {
    for (const char* const field :
         {"content-encoding", "content-length", "content-md5", "content-digest", "accept-ranges"}) {
      head.Remove(field);
    }
    link().ReplyHead(std::move(head));
  }

  // Stops while the client is behind, since a little input can make a great deal of output.
  void Pump() {
    std::string_view rest = input_;
    bool more = true;
    do {
      const std::optional<bool> made = messages_ ? PassMessage(rest) : PassStep(rest);
      if (!made) return WithholdReply(link(), "its " + coding_ + " data is damaged or too large");
      more = *made;
    } while (more && !link().client_blocked());
    input_.erase(0, input_.size() - rest.size());
    if (more) return link().AwaitClient([this] { Pump(); });
    if (!trailers_) return;
    if (!(messages_ ? messages_->between_frames() : decompressor_->complete()))
      return WithholdReply(link(), "its " + coding_ + " data is cut short");
    link().ReplyEnd(std::move(*trailers_));
  }

  // These two say whether to call them again, or nothing if the data cannot be read.
  std::optional<bool> PassStep(std::string_view& rest) {
    const std::optional<std::string_view> piece = decompressor_->Next(rest);
    if (!piece) return std::nullopt;
    if (!piece->empty()) link().ReplyBody(*piece);
    return !piece->empty();
  }

  std::optional<bool> PassMessage(std::string_view& rest) {
    constexpr uint8_t kCompressed = 1;
    const std::optional<FrameReader::Piece> piece = messages_->Next(rest);
    if (!piece) return false;
    const uint8_t flags = piece->header[0];
    if ((flags & kCompressed) == 0) {
      link().ReplyBody(std::string(piece->offset == 0 ? piece->header : "").append(piece->bytes));
      return true;
    }
    message_ += piece->bytes;
    if (message_.size() > kMaxStoredBytes) return std::nullopt;
    if (!piece->last) return true;
    const auto plain = decompressor_->Whole(std::exchange(message_, {}), kMaxInflatedBytes);
    if (!plain) return std::nullopt;
    link().ReplyBody(GrpcHeader(flags & ~kCompressed, plain->size()) + *plain);
    return true;
  }

  std::vector<std::string> accepted_;
  std::string coding_;
  std::unique_ptr<Decompressor> decompressor_;
  std::optional<HttpHead> stored_;       // The head of a reply that is checked whole.
  std::optional<FrameReader> messages_;  // Set if each gRPC message is compressed alone.
  std::string input_;
  std::string message_;
  std::optional<HttpFields> trailers_;  // Set once the input has ended.
};

}  // namespace

std::unique_ptr<HttpFilter> MakeDecompressFilter(FilterLink& link, const HttpHead& /*request*/) {
  return MayEchoSecret(link) ? std::make_unique<DecompressFilter>(link) : nullptr;
}

}  // namespace cordon::enforcer
