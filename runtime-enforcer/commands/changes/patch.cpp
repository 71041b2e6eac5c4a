#include "runtime-enforcer/commands/changes/patch.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "runtime-enforcer/commands/changes/line_diff.h"
#include "runtime-enforcer/services/overlay/own_files.h"

namespace cordon::overlay {
namespace {

using Type = FileState::Type;

bool HasContent(const FileState& state) {
  return state.type == Type::kFile || state.type == Type::kLink;
}

// As git writes a path: in C's notation if it has any unusual byte.
std::string GitName(const std::string& name) {
  std::string text;
  for (const char byte : name) {
    const auto code = static_cast<unsigned char>(byte);
    if (code >= ' ' && code < 0x7f && byte != '"' && byte != '\\') {
      text += byte;
      continue;
    }
    std::array<char, 5> octal{};
    std::snprintf(octal.data(), octal.size(), "\\%03o", code);
    text += octal.data();
  }
  return text == name && name.find(' ') == std::string::npos ? name : "\"" + text + "\"";
}

struct PatchSide {
  llvm::Expected<std::string> Content() const {
    if (content) return *content;
    if (state.type != Type::kFile) return state.text;
    return ReadContent(path, kMaxTextBytes);
  }

  const FileState& state;
  const std::optional<std::string>& content;  // If it is not in the file.
  std::string path;
  std::string label;
};

llvm::Expected<std::string> Hunks(const PatchSide& old, const PatchSide& next) {
  const auto binary = [&] {
    return "Binary files " + old.label + " and " + next.label + " differ\n";
  };
  if (old.state.digest == next.state.digest && !old.content) return "";
  const bool unreadable = old.state.exists() && old.state.digest.empty();
  if (unreadable || std::max(old.state.size, next.state.size) > kMaxTextBytes) return binary();
  CORDON_ASSIGN(const std::string from, old.Content());
  CORDON_ASSIGN(const std::string to, next.Content());
  if (from == to) return "";
  if (from.find('\0') != std::string::npos || to.find('\0') != std::string::npos) return binary();
  return "--- " + old.label + "\n+++ " + next.label + "\n" + UnifiedHunks(from, to);
}

}  // namespace

std::string GitMode(const FileState& state) {
  if (!HasContent(state)) return "";
  if (state.type == Type::kLink) return "120000";
  return (state.mode & S_IXUSR) != 0 ? "100755" : "100644";
}

llvm::Expected<std::string> Patch(const ChangeSet& set, const Reviewed& item,
                                  const std::string& name) {
  const FileState absent;
  const std::optional<std::string> nothing;
  const PatchSide none{absent, nothing, "", "/dev/null"};
  const PatchSide old{item.now, item.parent, item.path(), GitName("a/" + name)};
  const PatchSide next{item.wanted, item.merged, set.CopyOf(*item.change), GitName("b/" + name)};
  const std::string header = "diff --git " + old.label + " " + next.label + "\n";
  std::string patch;
  if (HasContent(old.state) && old.state.type == next.state.type) {
    if (GitMode(old.state) != GitMode(next.state))
      patch = "old mode " + GitMode(old.state) + "\nnew mode " + GitMode(next.state) + "\n";
    CORDON_ASSIGN(const std::string hunks, Hunks(old, next));
    return patch.empty() && hunks.empty() ? "" : header + patch + hunks;
  }
  if (HasContent(old.state)) {
    CORDON_ASSIGN(const std::string hunks, Hunks(old, none));
    patch += header + "deleted file mode " + GitMode(old.state) + "\n" + hunks;
  }
  if (HasContent(next.state)) {
    CORDON_ASSIGN(const std::string hunks, Hunks(none, next));
    patch += header + "new file mode " + GitMode(next.state) + "\n" + hunks;
  }
  return patch;
}

}  // namespace cordon::overlay
