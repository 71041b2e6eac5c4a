#include "runtime-enforcer/confined/inspect/git_push.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

constexpr size_t kLengthBytes = 4;
constexpr size_t kMaxPacketBytes = 65520;
constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;
constexpr std::string_view kFlushPacket = "0000";

bool IsObjectId(StringRef text) {
  return (text.size() == kSha1Digits || text.size() == kSha256Digits) &&
         llvm::all_of(text, llvm::isHexDigit);
}

bool StartsLikeCommand(StringRef line) {
  return IsObjectId(line.take_front(kSha1Digits)) && line.contains(' ');
}

}  // namespace

bool IsRefName(std::string_view name) {
  const StringRef text = name;
  const auto is_forbidden = [](unsigned char c) {
    return c <= ' ' || c == 0x7f || StringRef("~^:?*[\\").contains(static_cast<char>(c));
  };
  const auto is_bad_part = [](std::string_view part) {
    return part.empty() || part.starts_with('.') || part.ends_with(".lock");
  };
  return name.starts_with("refs/") && name.size() <= kMaxRefBytes && IsUtf8(name) &&
         llvm::none_of(text, is_forbidden) && !text.contains("..") && !text.contains("@{") &&
         !name.ends_with('.') && !name.ends_with('/') &&
         llvm::none_of(llvm::split(text, '/'), is_bad_part);
}

std::string PacketLine(std::string_view payload) {
  const size_t length = kLengthBytes + payload.size();
  return llvm::utohexstr(0x10000 + length, /*LowerCase=*/true).substr(1).append(payload);
}

void PushReader::Feed(std::string_view bytes) {
  if (done() || !fault_.empty()) return;
  pending_ += bytes;
  StringRef rest = pending_;
  while (!done() && fault_.empty() && rest.size() >= kLengthBytes) {
    size_t length = 0;
    if (rest.take_front(kLengthBytes).getAsInteger(16, length) || length > kMaxPacketBytes ||
        (length > 0 && length <= kLengthBytes)) {
      fault_ = "it is not made of git's packets";
      break;
    }
    if (rest.size() < length) break;
    const bool taken = length == 0 ? TakeFlush() : TakeLine(rest.slice(kLengthBytes, length));
    if (!taken && fault_.empty()) fault_ = "its commands are not as git sends them";
    rest = rest.drop_front(std::max(length, kLengthBytes));
    taken_ += length;
    if (taken_ > kMaxPushCommandBytes)
      fault_ =
          "its commands are longer than " + std::to_string(kMaxPushCommandBytes >> 20) + " MiB";
  }
  pending_ = done() ? "" : rest.str();
}

bool PushReader::TakeFlush() {
  if (part_ != Part::kStart && part_ != Part::kCommands && part_ != Part::kSigned) return false;
  part_ = Part::kDone;
  return true;
}

bool PushReader::TakeLine(std::string_view line) {
  if (part_ != Part::kStart && part_ != Part::kCommands) return TakeSignedLine(line);
  StringRef text = line;
  text.consume_back("\n");
  if (text.consume_front("shallow ")) return IsObjectId(text);
  if (part_ == Part::kCommands) return TakeCommand(text);
  const auto [first, capabilities] = text.split('\0');
  capabilities_ = capabilities;
  if (capabilities.contains('\n') || capabilities.contains('\0')) return false;
  part_ = first == "push-cert" ? Part::kCertificate : Part::kCommands;
  return part_ == Part::kCertificate || TakeCommand(first);
}

// git joins a certificate's packets, and finds the commands in that text. Other servers go packet
// by packet. They agree if each packet is one line, and nothing else looks like a command.
bool PushReader::TakeSignedLine(std::string_view line) {
  StringRef text = line;
  if (!text.consume_back("\n") || text.contains('\n') || text.contains('\0')) return false;
  if (text == "push-cert-end") return std::exchange(part_, Part::kSigned) == Part::kSignature;
  if (part_ == Part::kSignedCommands) {
    if (!StartsWith(text, "-----BEGIN ")) return TakeCommand(text);
    part_ = Part::kSignature;
    return !updates_.empty();
  }
  if (part_ == Part::kCertificate && text.empty()) part_ = Part::kSignedCommands;
  return part_ != Part::kSigned && !StartsLikeCommand(text);
}

bool PushReader::TakeCommand(std::string_view line) {
  const auto [old_id, rest] = StringRef(line).split(' ');
  const auto [new_id, ref] = rest.split(' ');
  if (!IsObjectId(old_id) || !IsObjectId(new_id) || old_id.size() != new_id.size()) return false;
  if (!IsRefName(ref)) {
    fault_ = Quoted(ref.take_front(kMaxRefBytes)) + " is not the name of a ref";
    return false;
  }
  updates_.push_back({ref.str(), new_id.find_first_not_of('0') == StringRef::npos});
  return true;
}

bool PushReader::Offers(std::string_view capability) const {
  return llvm::is_contained(llvm::split(capabilities_, ' '), StringRef(capability));
}

std::optional<std::string> PushReader::Rejection(
    llvm::function_ref<std::string(size_t update)> why) const {
  if (!Offers("report-status") && !Offers("report-status-v2")) return std::nullopt;
  constexpr size_t kMaxReasonBytes = 4096;
  std::string report = PacketLine("unpack ok\n");
  for (size_t i = 0; i < updates_.size(); ++i)
    report += PacketLine("ng " + updates_[i].ref + " " + why(i).substr(0, kMaxReasonBytes) + "\n");
  report += kFlushPacket;
  if (!Offers("side-band-64k")) return report;
  constexpr size_t kBandBytes = kMaxPacketBytes - kLengthBytes - 1;
  std::string banded;
  for (size_t at = 0; at < report.size(); at += kBandBytes)
    banded += PacketLine('\1' + report.substr(at, kBandBytes));
  return banded.append(kFlushPacket);
}

}  // namespace cordon::enforcer
