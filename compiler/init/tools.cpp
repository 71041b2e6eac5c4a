#include "compiler/init/tools.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "support/paths.h"
#include "support/text.h"

namespace cordon {

std::vector<std::string> KnownTool::Words(std::string_view key) const {
  std::vector<std::string> words;
  for (const ToolFact& fact : facts) {
    llvm::SmallVector<llvm::StringRef> pieces;
    if (fact.key == key) llvm::SplitString(fact.value, pieces);
    for (const llvm::StringRef piece : pieces) words.push_back(piece.str());
  }
  return words;
}

std::vector<ToolFact> ParseFacts(std::string_view text) {
  std::vector<ToolFact> facts;
  for (llvm::StringRef line : llvm::split(text, '\n')) {
    if (line.consume_front("  ")) {
      if (!facts.empty()) facts.back().value += "\n" + line.str();
    } else if (!line.empty() && !StartsWith(line, "#")) {
      const auto [key, value] = line.split(' ');
      facts.push_back({key.str(), value.trim().str()});
    }
  }
  return facts;
}

std::span<const KnownTool> KnownTools() {
  static const std::vector<KnownTool> tools = {
#include "tools.inc"
  };
  return tools;
}

std::string LibraryPartFor(const std::string& program) {
  const std::string name = llvm::StringRef(LeafOf(program)).rtrim("0123456789.-").str();
  for (const KnownTool& tool : KnownTools()) {
    const auto has = [&](std::string_view key) {
      return llvm::is_contained(tool.Words(key), name);
    };
    if (!tool.IsAgent() && (has("programs") || has("others")) && !tool.Words("policy").empty())
      return tool.Words("policy").front();
  }
  return "";
}

}  // namespace cordon
