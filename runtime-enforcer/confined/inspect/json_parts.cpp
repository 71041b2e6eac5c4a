#include "runtime-enforcer/confined/inspect/json_parts.h"

#include <set>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Json = nlohmann::json;

std::string_view TrimJson(llvm::StringRef text) { return text.trim(" \t\r\n"); }

// NOLINTBEGIN(readability-identifier-naming): the library names these methods.
class KeyChecker final : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return Enter(); }
  bool start_object(size_t /*size*/) override { return Enter(); }
  bool end_array() override { return Leave(); }
  bool end_object() override { return Leave(); }

  bool key(std::string& key) override {
    if (keys_.back().insert(key).second) return true;
    fault = "an object has the key " + Quoted(key.substr(0, 64)) + " twice";
    return false;
  }

  // The library's own message quotes the text, which may be private.
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fault = "it is not valid JSON at byte " + std::to_string(position);
    return false;
  }

  std::string fault;

 private:
  bool Enter() {
    keys_.emplace_back();
    if (keys_.size() <= kMaxJsonDepth) return true;
    fault = "its JSON is nested more than " + std::to_string(kMaxJsonDepth) + " deep";
    return false;
  }

  bool Leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};
// NOLINTEND(readability-identifier-naming)

// Where the string that opens at `start` closes, or the end of the text.
size_t ClosingQuote(std::string_view text, size_t start) {
  for (size_t at = text.find('"', start + 1); at != std::string_view::npos;
       at = text.find('"', at + 1)) {
    const size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return text.size();
}

// Visits what the commas of the outermost brackets separate. The last item may be cut short.
void ForEachItem(std::string_view text, llvm::function_ref<void(std::string_view)> visit) {
  text = TrimJson(text);
  size_t start = 1;
  size_t depth = 1;
  const auto end_item = [&](size_t end) {
    const std::string_view item = TrimJson(text.substr(start, end - start));
    if (!item.empty()) visit(item);
    start = end + 1;
  };
  for (size_t at = 1; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') at = ClosingQuote(text, at);
    if (c == '[' || c == '{') ++depth;
    if (c == ',' && depth == 1) end_item(at);
    if ((c == ']' || c == '}') && --depth == 0) return end_item(at);
  }
  end_item(text.size());
}

}  // namespace

std::string JsonFault(std::string_view text) {
  // The library skips a byte order mark, and takes a NUL for the end.
  if (text.starts_with('\xef') || text.find('\0') != std::string_view::npos)
    return "it is not valid JSON";
  KeyChecker checker;
  Json::sax_parse(text, &checker);
  return checker.fault;
}

bool IsJsonArray(std::string_view value) { return TrimJson(value).starts_with('['); }
bool IsJsonObject(std::string_view value) { return TrimJson(value).starts_with('{'); }

void ForEachElement(std::string_view array, llvm::function_ref<void(std::string_view)> visit) {
  if (IsJsonArray(array)) ForEachItem(array, visit);
}

void ForEachMember(std::string_view object,
                   llvm::function_ref<void(const std::string&, std::string_view)> visit) {
  if (!IsJsonObject(object)) return;
  ForEachItem(object, [visit](std::string_view member) {
    if (!member.starts_with('"')) return;
    const size_t close = ClosingQuote(member, 0);
    const size_t colon = member.find(':', close);
    if (colon == std::string_view::npos) return;
    if (const std::optional<std::string> key = JsonString(member.substr(0, close + 1)))
      visit(*key, TrimJson(member.substr(colon + 1)));
  });
}

std::string_view FindMember(std::string_view object, std::string_view key) {
  std::string_view found;
  ForEachMember(object, [&](const std::string& name, std::string_view value) {
    if (name == key) found = value;
  });
  return found;
}

std::optional<std::string> JsonString(std::string_view value) {
  if (!value.starts_with('"') || ClosingQuote(value, 0) != value.size() - 1) return std::nullopt;
  if (value.find('\\') == std::string_view::npos)
    return std::string(value.substr(1, value.size() - 2));
  const Json parsed = Json::parse(value, nullptr, /*allow_exceptions=*/false);
  return parsed.is_string() ? std::optional(parsed.get<std::string>()) : std::nullopt;
}

bool MimicsKey(std::string_view key, std::string_view wanted) {
  std::string folded;
  for (const char c : key) {
    // Unicode folds some other letters to ASCII ones, as with the Kelvin sign.
    if (!llvm::isPrint(c)) return true;
    if (llvm::isAlnum(c)) folded += llvm::toLower(c);
  }
  return folded == wanted && key != wanted;
}

std::string QuoteJson(std::string_view bytes) {
  return Json(bytes).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace cordon::enforcer
