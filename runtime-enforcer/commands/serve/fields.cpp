#include "runtime-enforcer/commands/serve/fields.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

using Json = nlohmann::json;

// No request has more than a few. The limit bounds what the parser builds from a short line.
constexpr size_t kMaxContainers = 64;

size_t CountContainers(std::string_view line) {
  size_t count = 0;
  bool in_text = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '\\') {
      ++at;
    } else if (line[at] == '"') {
      in_text = !in_text;
    } else if (!in_text && (line[at] == '[' || line[at] == '{')) {
      ++count;
    }
  }
  return count;
}

// Python and JavaScript write half of a surrogate pair as an escape, which the parser refuses.
// Without those escapes the line still yields its id, so only that one request has to fail.
void DefuseSurrogates(std::string& line) {
  for (size_t at = line.find('\\'); at != std::string::npos; at = line.find('\\', at + 2)) {
    if (llvm::StringRef(line).substr(at + 1, 2).lower() == "ud") line[at + 2] = '1';
  }
}

bool IsPlainText(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().find('\0') == std::string::npos;
}

}  // namespace

Fields::Fields(Json object) : object_(std::make_unique<Json>(std::move(object))) {
  for (auto field = object_->begin(); field != object_->end();)
    field = field->is_null() ? object_->erase(field) : std::next(field);
}

Fields::Fields(Fields&&) noexcept = default;

Fields::~Fields() = default;

llvm::Expected<Fields> Fields::Parse(std::string line) {
  if (CountContainers(line) > kMaxContainers) {
    return MakeError("a request may hold at most " + std::to_string(kMaxContainers) +
                     " lists and objects");
  }
  // The parser takes a NUL for the end of its input.
  if (line.find('\0') != std::string::npos) return MakeError("a request's line has a NUL byte");
  Json parsed = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  const bool is_valid = !parsed.is_discarded();
  if (!is_valid) {
    DefuseSurrogates(line);
    parsed = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  }
  if (!parsed.is_object()) return MakeError("expected a JSON object in UTF-8, on one line");
  Fields fields(std::move(parsed));
  if (!is_valid) fields.Reject("a string has half of a surrogate pair, so it is not Unicode");
  return fields;
}

bool Fields::Has(const char* name) const { return object_->contains(name); }

bool Fields::IsText(const char* name) const { return Has(name) && object_->at(name).is_string(); }

void Fields::Require(std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    if (!Has(name)) Reject(std::string("`") + name + "` is missing");
  }
}

void Fields::Reject(std::string mistake) {
  if (mistake_.empty()) mistake_ = std::move(mistake);
}

void Fields::Expected(const char* name, const std::string& what) {
  Reject(std::string("`") + name + "` must be " + what);
}

std::optional<Json> Fields::Take(const char* name) {
  const auto found = object_->find(name);
  if (found == object_->end()) return std::nullopt;
  std::optional<Json> value(std::in_place, std::move(*found));
  object_->erase(found);
  return value;
}

std::optional<bool> Fields::Bool(const char* name) {
  const std::optional<Json> value = Take(name);
  if (value && value->is_boolean()) return value->get<bool>();
  if (value) Expected(name, "true or false");
  return std::nullopt;
}

std::optional<uint64_t> Fields::Number(const char* name, uint64_t least, uint64_t most) {
  const std::optional<Json> value = Take(name);
  if (!value) return std::nullopt;
  if (value->is_number_unsigned()) {
    if (const auto number = value->get<uint64_t>(); number >= least && number <= most)
      return number;
  }
  Expected(name, "an integer from " + std::to_string(least) + " to " + std::to_string(most));
  return std::nullopt;
}

std::optional<std::string> Fields::AnyText(const char* name) {
  std::optional<Json> value = Take(name);
  if (value && value->is_string()) return std::move(value->get_ref<std::string&>());
  if (value) Expected(name, "a string");
  return std::nullopt;
}

std::optional<std::string> Fields::Text(const char* name) {
  std::optional<std::string> text = AnyText(name);
  if (!text || (!text->empty() && text->find('\0') == std::string::npos)) return text;
  Expected(name, "a string that is not empty and has no NUL");
  return std::nullopt;
}

std::vector<std::string> Fields::Texts(const char* name) {
  const std::optional<Json> value = Take(name);
  if (value && value->is_array() && std::all_of(value->begin(), value->end(), IsPlainText))
    return value->get<std::vector<std::string>>();
  if (value) Expected(name, "a list of strings without NUL");
  return {};
}

std::map<std::string, std::string> Fields::TextMap(const char* name) {
  const std::optional<Json> value = Take(name);
  if (!value) return {};
  if (!value->is_object() || !std::all_of(value->begin(), value->end(), IsPlainText)) {
    Expected(name, "an object of strings without NUL");
    return {};
  }
  auto map = value->get<std::map<std::string, std::string>>();
  for (const auto& [key, text] : map) {
    if (key.empty() || key.find_first_of(std::string_view("=\0", 2)) != std::string::npos)
      Expected(name, "an object whose keys are not empty, and have no `=` or NUL");
  }
  return map;
}

std::optional<size_t> Fields::Choice(const char* name,
                                     std::initializer_list<std::string_view> words) {
  const std::optional<std::string> text = AnyText(name);
  if (!text) return std::nullopt;
  if (const auto* const found = std::ranges::find(words, *text); found != words.end())
    return found - words.begin();
  Expected(name,
           "one of " + llvm::join(std::vector<std::string>(words.begin(), words.end()), ", "));
  return std::nullopt;
}

std::optional<Fields> Fields::Object(const char* name) {
  std::optional<Json> value = Take(name);
  if (value && value->is_object()) return Fields(std::move(*value));
  if (value) Expected(name, "an object");
  return std::nullopt;
}

std::string Fields::Mistake() const {
  if (!mistake_.empty() || object_->empty()) return mistake_;
  return "unknown field " + Quoted(object_->begin().key().substr(0, 100));
}

}  // namespace cordon::enforcer::serve
