#include "compiler/lsp/glossary.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/StringExtras.h>

namespace cordon::lsp {
namespace {

using Entries = std::vector<std::pair<std::string_view, std::string_view>>;

// One string, because a table of pointers would be relocated each time the program starts.
constexpr std::string_view kGlossary =
#include "compiler/lsp/glossary.inc"
    ;

const Entries& EntriesOf(std::string_view wanted) {
  static const auto kTopics = [] {
    std::map<std::string_view, Entries> topics = {{"", {}}};
    std::string_view topic;
    for (llvm::StringRef line : llvm::split(kGlossary, '\n')) {
      if (line.consume_front("# ")) {
        topic = line;
      } else if (const auto [words, gloss] = line.split(": "); !gloss.empty()) {
        for (const llvm::StringRef word : llvm::split(words, ' ')) {
          topics[topic].emplace_back(word, gloss);
        }
      }
    }
    return topics;
  }();
  return kTopics.at(kTopics.contains(wanted) ? wanted : "");
}

}  // namespace

std::string_view Gloss(std::string_view topic, std::string_view word) {
  const Entries& entries = EntriesOf(topic);
  const auto found = std::ranges::find(entries, word, &Entries::value_type::first);
  return found == entries.end() ? std::string_view() : found->second;
}

Entries Glosses(std::string_view topic) { return EntriesOf(topic); }

std::string_view TopicOf(Role role) {
  switch (role) {
    case Role::kIsolation:
      return "level";
    case Role::kTerminal:
      return "terminal";
    case Role::kComponent:
      return "component";
    case Role::kMethod:
      return "method";
    case Role::kFileAudit:
      return "depth";
    case Role::kAlertSubject:
      return "subject";
    case Role::kVerdict:
      return "verdict";
    default:
      return "";
  }
}

std::string_view KeywordGloss(const Cursor& cursor, std::string_view keyword) {
  if (cursor.blocks.empty()) return Gloss("top", keyword);
  return Gloss(cursor.blocks.size() == 3 ? "http" : cursor.Block(), keyword);
}

std::optional<unsigned> ArgumentIndex(std::span<const SyscallArg> arguments,
                                      std::string_view word) {
  for (unsigned i = 0; i < arguments.size(); ++i) {
    if (word == arguments[i].name || word == "arg" + std::to_string(i)) return i;
  }
  return std::nullopt;
}

}  // namespace cordon::lsp
