#include "audit/signing/note.h"

#include <algorithm>

#include <llvm/ADT/SmallVector.h>

#include "audit/journal/base64.h"

namespace cordon::audit {
namespace {

constexpr std::string_view kSignatureMark = "\u2014 ";
constexpr size_t kKeyIdSize = 4;
constexpr size_t kMaxSignatures = 100;

std::string KeyId(std::string_view name, const PublicKey& key) {
  return std::string(AsBytes(Sha256({name, "\n\x01", key.raw()})).substr(0, kKeyIdSize));
}

}  // namespace

std::string SignNote(std::string_view text, std::string_view key_name, const SigningKey& key) {
  const std::string signature = Base64(KeyId(key_name, key.Public()) + key.Sign(text));
  return (llvm::Twine(text) + "\n" + kSignatureMark + key_name + " " + signature + "\n").str();
}

llvm::Expected<std::string> OpenNote(std::string_view note, std::string_view key_name,
                                     const PublicKey& key) {
  const size_t gap = note.rfind("\n\n");
  if (gap == std::string_view::npos || !note.ends_with('\n') || gap + 2 == note.size()) {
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
    if (!marked || signature.size() <= kKeyIdSize) return MakeError("it is not a signed note");
    if (std::string_view(name) != key_name || !signature.starts_with(key_id)) continue;
    verified = key.Verifies(text, signature.substr(kKeyIdSize));
    if (!verified) return MakeError("its signature does not match its content");
  }
  if (!verified) return MakeError("it has no signature by this key");
  return std::string(text);
}

std::string SignCheckpoint(const Checkpoint& checkpoint, const SigningKey& key) {
  const std::string text = checkpoint.origin + "\n" + std::to_string(checkpoint.size) + "\n" +
                           Base64(AsBytes(checkpoint.root)) + "\n";
  return SignNote(text, checkpoint.origin, key);
}

llvm::Expected<Checkpoint> OpenCheckpoint(std::string_view note, const PublicKey& key) {
  Checkpoint checkpoint{.origin = std::string(note.substr(0, note.find('\n')))};
  CORDON_ASSIGN(const std::string text, OpenNote(note, checkpoint.origin, key));
  const auto [size, rest] = llvm::StringRef(text).split('\n').second.split('\n');
  const std::string root = DecodeBase64(rest.split('\n').first).value_or("");
  if (size.getAsInteger(10, checkpoint.size) || root.size() != checkpoint.root.size()) {
    return MakeError("it is not a checkpoint");
  }
  std::ranges::copy(root, checkpoint.root.begin());
  return checkpoint;
}

}  // namespace cordon::audit
