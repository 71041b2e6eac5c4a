#include "runtime-enforcer/services/snapshot/files/content.h"

#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "support/folders.h"
#include "support/packing.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

llvm::Error SplitAtZeros(uint64_t offset, std::string_view bytes, PieceSink sink) {
  const auto is_hole = [&](size_t at) {
    return bytes.substr(at, kBlockBytes).find_first_not_of('\0') == std::string_view::npos;
  };
  for (size_t start = 0; start < bytes.size(); start += kBlockBytes) {
    size_t end = start;
    while (end < bytes.size() && !is_hole(end)) end += kBlockBytes;
    if (end > start) CORDON_TRY(sink(offset + start, bytes.substr(start, end - start)));
    start = end;
  }
  return llvm::Error::success();
}

llvm::Error ReadArchived(const Item& item, const std::string& name, PieceSink sink) {
  const Place& place = item.place;
  std::string bytes;
  for (uint64_t at = place.offset, end = 0, left = item.entry.used;;) {
    PieceHeader piece;
    if (!ReadAt(place.fd, at, &piece, sizeof piece)) break;
    if (piece.size == 0) return llvm::Error::success();
    if (piece.size > std::min<uint64_t>(kMaxPieceBytes, left) || piece.offset < end ||
        piece.offset % kBlockBytes != 0 || piece.offset > item.entry.size ||
        piece.size > item.entry.size - piece.offset) {
      break;
    }
    bytes.resize(piece.size);
    if (!ReadAt(place.fd, at + sizeof piece, bytes.data(), bytes.size())) break;
    CORDON_TRY(SplitAtZeros(piece.offset, bytes, sink));
    at += sizeof piece + piece.size;
    end = piece.offset + piece.size;
    left -= piece.size;
  }
  return MakeError("the copy of " + Quoted(name) + " is damaged");
}

}  // namespace

void ContentDigest::SkipTo(uint64_t offset) {
  if (offset != end_) holes_ = Sha256Hex(Pack(holes_, end_, offset));
  end_ = offset;
}

void ContentDigest::Add(uint64_t offset, std::string_view bytes) {
  SkipTo(offset);
  data_.Add(bytes);
  end_ += bytes.size();
  used_ += bytes.size();
}

std::string ContentDigest::Finish(uint64_t size) {
  SkipTo(size);
  return Hex(data_.Finish()) + (holes_.empty() ? "" : ":" + holes_);
}

UniqueFd OpenWithin(int folder, const std::string& path, uint64_t flags) {
  const auto open = [&](uint64_t more) {
    return OpenStrictly(folder, ("." + path).c_str(), flags | more,
                        RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH | RESOLVE_NO_XDEV);
  };
  return open((flags & O_PATH) != 0 ? 0 : O_NOATIME | O_NONBLOCK | O_NOCTTY);
}

bool ReadAt(int file, uint64_t offset, void* bytes, size_t size) {
  return ::pread(file, bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

llvm::Error ReadPieces(int file, uint64_t size, const std::string& name, PieceSink sink) {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kMaxPieceBytes>>();
  for (uint64_t at = 0; at < size;) {
    if (size > kMaxPieceBytes) {
      const off_t data = ::lseek(file, static_cast<off_t>(at), SEEK_DATA);
      if (data < 0 && errno != ENXIO) return SysError("read", name);
      if (data < 0 || static_cast<uint64_t>(data) >= size) break;
      at = data / kBlockBytes * kBlockBytes;
    }
    const size_t wanted = std::min<uint64_t>(buffer->size(), size - at);
    const ssize_t count = ::pread(file, buffer->data(), wanted, static_cast<off_t>(at));
    if (count < 0) return SysError("read", name);
    CORDON_TRY(SplitAtZeros(at, {buffer->data(), static_cast<size_t>(count)}, sink));
    at += wanted;
  }
  return llvm::Error::success();
}

llvm::Error ReadContent(const Item& item, const std::string& name, PieceSink sink) {
  const Entry& entry = item.entry;
  const auto differs = [&] {
    return MakeError(Quoted(name) + " changed while it was being copied, or its copy is damaged");
  };
  ContentDigest digest;
  const auto check = [&](uint64_t offset, std::string_view bytes) {
    digest.Add(offset, bytes);
    return digest.used() > entry.used ? differs() : sink(offset, bytes);
  };
  if (item.place.path.empty()) {
    CORDON_TRY(ReadArchived(item, name, check));
  } else {
    const UniqueFd file = OpenWithin(item.place.fd, item.place.path, O_RDONLY);
    if (!file) return SysError("read", name);
    CORDON_TRY(ReadPieces(file.get(), entry.size, name, check));
  }
  if (digest.Finish(entry.size) != entry.content || digest.used() != entry.used) return differs();
  return llvm::Error::success();
}

}  // namespace cordon::snapshot
