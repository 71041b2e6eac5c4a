#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"

#include <zlib.h>
#include <zstd.h>

#include <llvm/ADT/StringRef.h>

namespace cordon::enforcer {
namespace {

class ZlibDecompressor : public Decompressor {
 public:
  explicit ZlibDecompressor(bool gzip) : gzip_(gzip) {}
  ~ZlibDecompressor() override { ::inflateEnd(&stream_); }

 private:
  std::optional<Progress> Step(std::string_view input, std::string& output) override {
    if (stream_.state == nullptr) {
      if (input.empty()) return Progress{};
      // Some servers send "deflate" without zlib's header, whose first byte names method 8.
      const int bits = gzip_                             ? MAX_WBITS + 16
                       : (input[0] & 0x8f) == Z_DEFLATED ? MAX_WBITS
                                                         : -MAX_WBITS;
      if (inflateInit2(&stream_, bits) != Z_OK) return std::nullopt;
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int status = ::inflate(&stream_, Z_SYNC_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return std::nullopt;
    if (status == Z_STREAM_END) ::inflateReset(&stream_);
    return Progress{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
                    status == Z_STREAM_END};
  }

  bool gzip_;
  z_stream stream_{};
};

class ZstdDecompressor : public Decompressor {
 public:
  ZstdDecompressor() {
    constexpr int kWindowBits = 23;  // HTTP's limit is 8 MiB.
    if (context_) ::ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kWindowBits);
  }

 private:
  std::optional<Progress> Step(std::string_view input, std::string& output) override {
    if (!context_) return std::nullopt;
    if (input.empty() && !filled_) return Progress{};
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const size_t status = ::ZSTD_decompressStream(context_.get(), &out, &in);
    if (::ZSTD_isError(status) != 0) return std::nullopt;
    filled_ = out.pos == out.size;
    return Progress{in.pos, out.pos, status == 0};
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{::ZSTD_createDCtx(), ::ZSTD_freeDCtx};
  bool filled_ =
      false;  // Otherwise zstd holds nothing, and counts a call without input as a fault.
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::For(std::string_view coding) {
  const std::string name = llvm::StringRef(coding).lower();
  if (name == "zstd") return std::make_unique<ZstdDecompressor>();
  if (name != "gzip" && name != "x-gzip" && name != "deflate") return nullptr;
  return std::make_unique<ZlibDecompressor>(name != "deflate");
}

std::optional<std::string_view> Decompressor::Next(std::string_view& input) {
  while (true) {
    const std::optional<Progress> progress = Step(input, output_);
    if (!progress) return std::nullopt;
    input.remove_prefix(progress->read);
    if (progress->read > 0 || progress->written > 0 || progress->at_end)
      complete_ = progress->at_end;
    if (progress->written > 0 || input.empty())
      return std::string_view(output_).substr(0, progress->written);
    if (progress->read == 0 && !progress->at_end) return std::nullopt;
  }
}

std::optional<std::string> Decompressor::Whole(std::string_view input, size_t max_bytes) {
  std::string whole;
  while (const std::optional<std::string_view> piece = Next(input)) {
    if (piece->empty()) return complete_ ? std::optional(std::move(whole)) : std::nullopt;
    if (whole.size() + piece->size() > max_bytes) break;
    whole += *piece;
  }
  return std::nullopt;
}

}  // namespace cordon::enforcer
