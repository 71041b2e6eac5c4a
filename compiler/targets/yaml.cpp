#include "compiler/targets/yaml.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/YAMLParser.h>
#include <nlohmann/json.hpp>

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;

std::string Quote(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : llvm::yaml::escape(text)) quoted += c == '\x7f' ? "\\x7f" : std::string{c};
  return quoted + "\"";
}

std::string Key(const std::string& key) {
  const bool is_word =
      !key.empty() && llvm::isAlpha(key.front()) &&
      std::ranges::all_of(key, [](char c) { return llvm::isAlnum(c) || c == '_'; });
  constexpr std::array<llvm::StringRef, 9> kNotText = {"y",   "n",    "yes",   "no",  "on",
                                                       "off", "true", "false", "null"};
  return is_word && !llvm::is_contained(kNotText, llvm::StringRef(key).lower()) ? key : Quote(key);
}

bool IsBlock(const Json& json) { return json.is_structured() && !json.empty(); }

// The first line's indent is already written.
void PrintYaml(const Json& json, const std::string& indent, std::string& text) {
  if (!IsBlock(json)) {
    text += (json.is_string() ? Quote(json.get<std::string>()) : json.dump()) + "\n";
    return;
  }
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item != json.begin()) text += indent;
    if (json.is_array()) {
      text += "- ";
    } else {
      text += Key(item.key()) + (IsBlock(*item) ? ":\n  " + indent : ": ");
    }
    PrintYaml(*item, indent + "  ", text);
  }
}

}  // namespace

std::string YamlText(const Json& document) {
  std::string text;
  PrintYaml(document, "", text);
  return text;
}

std::string WithoutVariables(const std::string& text) {
  std::string doubled;
  for (const char c : text) doubled.append(c == '$' ? 2 : 1, c);
  return doubled;
}

}  // namespace cordon
