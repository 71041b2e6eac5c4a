#include "audit/journal/json_reader.h"

#include <bit>

#include <simdjson.h>

#include "audit/journal/base64.h"

namespace cordon::audit {

namespace dom = simdjson::dom;

struct JsonAccess {
  static JsonObject Wrap(dom::element element) {
    JsonObject object;
    object.present_ = element.is_object();
    object.element_ = std::bit_cast<decltype(object.element_)>(element);
    return object;
  }

  static dom::element Unwrap(const JsonObject& object) {
    return std::bit_cast<dom::element>(object.element_);
  }
};

namespace {

template <typename T>
std::optional<T> Field(const JsonObject& object, std::string_view name) {
  T value{};
  if (!object || JsonAccess::Unwrap(object)[name].get(value) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  return value;
}

std::string_view TextOf(dom::element element) {
  std::string_view text;
  return element.get(text) == simdjson::SUCCESS ? text : "";
}

// A field, or its `_base64` sibling in its place.
template <typename T>
struct Original {
  Original(const JsonObject& object, std::string_view name)
      : value(Field<T>(object, std::string(name) + "_base64")), encoded(value.has_value()) {
    if (!encoded) value = Field<T>(object, name);
  }

  std::string Decode(std::string_view text) const {
    return encoded ? DecodeBase64(text).value_or(std::string(text)) : std::string(text);
  }

  std::optional<T> value;
  bool encoded;
};

}  // namespace

JsonObject JsonObject::Object(std::string_view name) const {
  const auto element = Field<dom::element>(*this, name);
  return element ? JsonAccess::Wrap(*element) : JsonObject();
}

std::vector<JsonObject> JsonObject::Objects(std::string_view name) const {
  std::vector<JsonObject> objects;
  if (const auto array = Field<dom::array>(*this, name)) {
    for (const dom::element element : *array) objects.push_back(JsonAccess::Wrap(element));
  }
  return objects;
}

std::optional<int64_t> JsonObject::Number(std::string_view name) const {
  return Field<int64_t>(*this, name);
}

bool JsonObject::IsTrue(std::string_view name) const {
  return Field<bool>(*this, name).value_or(false);
}

std::string_view JsonObject::Text(std::string_view name) const {
  return Field<std::string_view>(*this, name).value_or("");
}

std::string JsonObject::Bytes(std::string_view name) const {
  const Original<std::string_view> field(*this, name);
  return field.Decode(field.value.value_or(""));
}

std::vector<std::string> JsonObject::Strings(std::string_view name) const {
  const Original<dom::array> field(*this, name);
  std::vector<std::string> strings;
  if (!field.value) return strings;
  for (const dom::element element : *field.value) strings.push_back(field.Decode(TextOf(element)));
  return strings;
}

std::map<std::string, std::string> JsonObject::StringMap(std::string_view name) const {
  const Original<dom::object> field(*this, name);
  std::map<std::string, std::string> strings;
  if (!field.value) return strings;
  for (const auto& [key, value] : *field.value) {
    strings[field.Decode(key)] = field.Decode(TextOf(value));
  }
  return strings;
}

std::string JsonObject::Json() const {
  return present_ ? simdjson::minify(JsonAccess::Unwrap(*this)) : "null";
}

struct JsonParser::State {
  dom::parser parser;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}

JsonParser::~JsonParser() = default;

JsonObject JsonParser::Parse(std::string_view text) {
  dom::element element;
  if (text.empty() ||
      state_->parser.parse(text.data(), text.size()).get(element) != simdjson::SUCCESS) {
    return {};
  }
  return JsonAccess::Wrap(element);
}

}  // namespace cordon::audit
