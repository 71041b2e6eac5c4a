// Widens a request's byte range, and cuts the masked reply back to it. See byte_range.h.
#include <algorithm>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/byte_range.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"

namespace cordon::enforcer {
namespace {

// Azure's header says where to write, in any request but a GET.
bool AsksForRange(const HttpHead& request, const HttpFields::value_type& field) {
  const llvm::StringRef name = field.first;
  return name.equals_insensitive("range") || name.equals_insensitive("request-range") ||
         (name.equals_insensitive("x-ms-range") && request.method == "GET");
}

bool IsInBytes(llvm::StringRef range) { return range.contains_insensitive("bytes"); }

bool IsDigestField(const HttpFields::value_type& field) {
  const std::string name = llvm::StringRef(field.first).lower();
  return name == "content-md5" || name == "content-digest" || name == "x-ms-content-crc64" ||
         name.starts_with("x-amz-checksum-");
}

class RangeFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void RequestHead(HttpHead head) override {
    const auto asks = [&](const auto& field) {
      return AsksForRange(head, field) && IsInBytes(field.second);
    };
    const auto field = std::ranges::find_if(head.fields, asks);
    if (std::ranges::count_if(head.fields, asks) == 1) asked_ = ByteRange::Parse(field->second);
    if (asked_) {
      field->second = asked_->Widened(margin_).ToString();
    } else {
      std::erase_if(head.fields, asks);  // A server may always answer with the whole.
    }
    link().RequestHead(std::move(head));
  }

  void ReplyHead(HttpHead head) override {
    const std::vector<std::string_view> values = head.Values("content-range");
    // An API may page its items with ranges, but a lenient server takes any unit for bytes.
    if (head.status != 206 ||
        (!asked_ && !values.empty() && std::ranges::none_of(values, IsInBytes)))
      return link().ReplyHead(std::move(head));
    const std::optional<ContentRange> got =
        asked_ && values.size() == 1 ? ContentRange::Parse(values[0]) : std::nullopt;
    const std::optional<ContentRange> part = got ? Narrow(*asked_, *got, margin_) : std::nullopt;
    if (!part && got && got->total &&
        (asked_->first ? *asked_->first >= *got->total : asked_->last == 0)) {
      return link().Answer(
          {.status = 416,
           .reason = "Range Not Satisfiable",
           .fields = {{"Content-Range", "bytes */" + std::to_string(*got->total)}}},
          "", FilterLink::When::kNow);
    }
    if (!part) return WithholdReply(link(), "it is not the range that the gateway asked for");
    skip_ = part->first - got->first;
    left_ = part->size();
    if (part->size() != got->size()) std::erase_if(head.fields, IsDigestField);
    head.Set("Content-Range", part->ToString());
    head.Set("Content-Length", std::to_string(left_));
    link().ReplyHead(std::move(head));
  }

  void ReplyBody(std::string_view piece) override {
    const uint64_t skipped = std::min<uint64_t>(skip_, piece.size());
    piece = piece.substr(skipped, left_);
    skip_ -= skipped;
    left_ -= piece.size();
    if (!piece.empty()) link().ReplyBody(piece);
  }

 private:
  const uint64_t margin_ = link().context().secrets.values().reach();
  std::optional<ByteRange> asked_;
  uint64_t skip_ = 0;
  uint64_t left_ = UINT64_MAX;
};

}  // namespace

std::unique_ptr<HttpFilter> MakeRangeFilter(FilterLink& link, const HttpHead& request) {
  const bool needed = request.method != "HEAD" && MayEchoSecret(link) &&
                      std::ranges::any_of(request.fields, [&](const auto& field) {
                        return AsksForRange(request, field);
                      });
  return needed ? std::make_unique<RangeFilter>(link) : nullptr;
}

}  // namespace cordon::enforcer
