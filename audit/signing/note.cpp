#include "audit/signing/note.h"

#include <algorithm>
#include <array>
#include <utility>

#include <llvm/ADT/SmallVector.h>

#include "audit/journal/base64.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr std::string_view kSignatureMark = "\u2014 ";
constexpr size_t kKeyIdSize = 4;
constexpr size_t kMaxSignatures = 100;

std::string KeyId(std::string_view name, const PublicKey& key) {
  return std::string(AsBytes(Sha256({name, "\n\x01", key.raw()})).substr(0, kKeyIdSize));
}

bool IsNoteText(std::string_view note) {
  return IsUtf8(note) &&
         std::ranges::none_of(note, [](unsigned char byte) { return byte < ' ' && byte != '\n'; });
}

bool IsKeyName(llvm::StringRef name) {
  // A plus, and Unicode's white space from U+0020 up.
  constexpr std::array kForbidden = {"+",      " ",      "\u0085", "\u00a0", "\u1680", "\u2000",
                                     "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
                                     "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029",
                                     "\u202f", "\u205f", "\u3000"};
  return !name.empty() &&
         std::ranges::none_of(kForbidden, [&](const char* part) { return name.contains(part); });
}

}  // namespace

std::string SignNote(std::string_view text, std::string_view key_name, const SigningKey& key) {
  const std::string signature = Base64(KeyId(key_name, key.Public()) + key.Sign(text));
  return (llvm::Twine(text) + "\n" + kSignatureMark + key_name + " " + signature + "\n").str();
}

llvm::Expected<std::string> OpenNote(std::string_view note, std::string_view key_name,
                                     const PublicKey& key) {
  const size_t gap = note.rfind("\n\n");
  if (gap == std::string_view::npos || !note.ends_with('\n') || gap + 2 == note.size() ||
      !IsNoteText(note)) {
    return MakeError("it is not a signed note");
  }
  const std::string_view text = note.substr(0, gap + 1);
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(note).drop_front(gap + 2).drop_back().split(lines, '\n');
  if (lines.size() > kMaxSignatures) return MakeError("it has too many signatures");
  const std::string key_id = KeyId(key_name, key);
  bool verified = false;
  for (llvm::StringRef line : lines) {
    const bool marked = line.consume_front(kSignatureMark);
    const auto [name, encoded] = line.split(' ');
    const std::string signature = DecodeBase64(encoded).value_or("");
    if (!marked || !IsKeyName(name) || signature.size() <= kKeyIdSize)
      return MakeError("it is not a signed note");
    if (std::string_view(name) != key_name || !signature.starts_with(key_id)) continue;
    verified = key.Verifies(text, signature.substr(kKeyIdSize));
    if (!verified) return MakeError("its signature does not match its content");
  }
  if (!verified) return MakeError("it has no signature by this key");
  return std::string(text);
}

std::string SignCheckpoint(const Checkpoint& checkpoint, const SigningKey& key) {
  const std::string text = checkpoint.origin + "\n" + std::to_string(checkpoint.size) + "\n" +
                           Base64(AsBytes(checkpoint.root)) + "\n" + checkpoint.extension;
  return SignNote(text, checkpoint.origin, key);
}

llvm::Expected<Checkpoint> OpenCheckpoint(std::string_view note, const PublicKey& key) {
  CORDON_TRY(OpenNote(note, note.substr(0, note.find('\n')), key).takeError());
  std::optional<Checkpoint> checkpoint = PeekCheckpoint(note);
  if (!checkpoint) return MakeError("it is not a checkpoint");
  return std::move(*checkpoint);
}

std::optional<Checkpoint> PeekCheckpoint(std::string_view note) {
  const llvm::StringRef text = note.substr(0, note.rfind("\n\n") + 1);
  const auto [origin, after_origin] = text.split('\n');
  const auto [size, after_size] = after_origin.split('\n');
  const auto [encoded_root, extension] = after_size.split('\n');
  const std::string root = DecodeBase64(encoded_root).value_or("");
  Checkpoint checkpoint{.origin = origin.str(), .extension = extension.str()};
  const bool has_empty_line = origin.empty() || text.contains("\n\n");
  if (has_empty_line || size.getAsInteger(10, checkpoint.size) ||
      size != std::to_string(checkpoint.size) || root.size() != checkpoint.root.size()) {
    return std::nullopt;
  }
  std::ranges::copy(root, checkpoint.root.begin());
  return checkpoint;
}

std::optional<std::string> NoteSplitter::Add(std::string_view line) {
  const bool signature = line.starts_with(kSignatureMark);
  std::optional<std::string> whole = signature ? std::nullopt : Finish();
  signed_ = signature;
  note_.append(line) += '\n';
  return whole;
}

std::optional<std::string> NoteSplitter::Finish() {
  if (!std::exchange(signed_, false)) return std::nullopt;
  return std::exchange(note_, {});
}

}  // namespace cordon::audit
