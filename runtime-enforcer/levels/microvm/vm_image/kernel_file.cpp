#include "runtime-enforcer/levels/microvm/vm_image/kernel_file.h"

#include <archive.h>

#include <memory>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>

#include "runtime-enforcer/monitor/minimum.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxKernelBytes = size_t{1} << 30;
constexpr size_t kMaxBannerBytes = 512;
constexpr std::string_view kElfMagic = "\177ELF";

// The x86 boot protocol's header.
constexpr size_t kSetupSectorsAt = 0x1f1;
constexpr size_t kMagicAt = 0x202;
constexpr size_t kPayloadOffsetAt = 0x248;
constexpr size_t kPayloadLengthAt = 0x24c;
constexpr size_t kSectorBytes = 512;

// Empty unless `image` is a whole bzImage.
std::string_view PayloadOf(std::string_view image) {
  if (image.size() < kPayloadLengthAt + 4 || image.substr(kMagicAt, 4) != "HdrS") return {};
  const size_t start = (static_cast<uint8_t>(image[kSetupSectorsAt]) + 1) * kSectorBytes +
                       llvm::support::endian::read32le(&image[kPayloadOffsetAt]);
  const size_t length = llvm::support::endian::read32le(&image[kPayloadLengthAt]);
  if (length < 4 || start + length > image.size()) return {};
  // The unpacked size comes last, and only gzip's format includes it.
  const bool is_gzip = image.substr(start).starts_with("\x1f\x8b");
  return image.substr(start, is_gzip ? length : length - 4);
}

std::string SourceVersion(llvm::StringRef release, llvm::StringRef banner) {
  // Search after the build number, because the compiler's version before it may mention Debian too.
  const llvm::StringRef build = banner.split(" #").second;
  if (build.contains(" Debian ")) return VersionIn(build.split(" Debian ").second);
  if (build.contains("(Ubuntu "))
    return VersionIn(build.split("(Ubuntu ").second.split(' ').second);
  return VersionIn(release);
}

}  // namespace

llvm::Expected<std::string> Decompress(std::string_view bytes, const std::string& name) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(::archive_read_new(),
                                                           ::archive_read_free);
  const auto failure = [&] {
    const char* const text = ::archive_error_string(reader.get());
    return MakeError("cannot unpack " + Quoted(name) + ": " +
                     Printable(text != nullptr ? text : "it is damaged"));
  };
  for (const auto support : {::archive_read_support_filter_gzip, ::archive_read_support_filter_xz,
                             ::archive_read_support_filter_zstd, ::archive_read_support_filter_lz4,
                             ::archive_read_support_format_raw}) {
    if (support(reader.get()) != ARCHIVE_OK) return failure();
  }
  archive_entry* entry = nullptr;
  if (::archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK ||
      ::archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) {
    return failure();
  }
  std::string plain;
  while (plain.size() <= kMaxKernelBytes) {
    const void* block = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = ::archive_read_data_block(reader.get(), &block, &size, &offset);
    if (status == ARCHIVE_EOF) return plain;
    if (status != ARCHIVE_OK) return failure();
    plain.append(static_cast<const char*>(block), size);
  }
  return MakeError(Quoted(name) + " unpacks to more than 1 GiB");
}

KernelName NameOfKernel(std::string_view vmlinux) {
  constexpr std::string_view kStart = "Linux version ";
  KernelName name;
  // Use the last match: a kernel also holds a draft of its banner, which comes first.
  for (size_t at = 0; (at = vmlinux.find(kStart, at)) != std::string_view::npos;) {
    at += kStart.size();
    const llvm::StringRef banner =
        llvm::StringRef(vmlinux.substr(at, kMaxBannerBytes)).take_while(llvm::isPrint);
    if (banner.empty() || !llvm::isDigit(banner.front()) || !banner.contains(" #")) continue;
    const llvm::StringRef release = banner.split(' ').first;
    name = {release.str(), SourceVersion(release, banner)};
  }
  return name;
}

llvm::Expected<KernelName> UnpackKernel(const std::string& packed, const std::string& unpacked,
                                        const std::string& name) {
  CORDON_ASSIGN(std::string bytes, ReadFile(packed, kMaxKernelBytes));
  if (const std::string_view payload = PayloadOf(bytes); !payload.empty()) {
    CORDON_ASSIGN(bytes, Decompress(payload, name));
  }
  if (!bytes.starts_with(kElfMagic)) {
    return MakeError(Quoted(name) +
                     " is neither a vmlinux nor a bzImage packed with gzip, xz, zstd or lz4");
  }
  CORDON_TRY(ReplaceFile(unpacked, bytes, 0644));
  return NameOfKernel(bytes);
}

}  // namespace cordon::enforcer
