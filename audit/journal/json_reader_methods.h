// Private to this library: json_reader.h in terms of a JSON library. `Library` parses, and has
// static functions that take a Value apart. Each gives nothing for a value of another type.
#pragma once

#include <bit>

#include "audit/journal/base64.h"
#include "audit/journal/json_reader.h"

namespace cordon::audit {

template <typename Library>
struct JsonAccess {
  using Object = BasicJsonObject<Library>;
  using Value = typename Library::Value;

  static Object Wrap(std::optional<Value> value) {
    Object object;
    object.present_ = value && Library::IsObject(*value);
    if (value) object.value_ = std::bit_cast<decltype(object.value_)>(*value);
    return object;
  }

  static Value Unwrap(const Object& object) { return std::bit_cast<Value>(object.value_); }

  static std::optional<Value> Field(const Object& object, std::string_view name) {
    return object ? Library::Member(Unwrap(object), name) : std::nullopt;
  }

  // A field, or its `_base64` sibling in its place.
  struct Original {
    Original(const Object& object, std::string_view name)
        : value(Field(object, std::string(name) + "_base64")), encoded(value.has_value()) {
      if (!encoded) value = Field(object, name);
    }

    std::string Decode(std::string_view text) const {
      return encoded ? DecodeBase64(text).value_or(std::string(text)) : std::string(text);
    }

    std::optional<Value> value;
    bool encoded;
  };
};

template <typename Library>
BasicJsonObject<Library> BasicJsonObject<Library>::Object(std::string_view name) const {
  return JsonAccess<Library>::Wrap(JsonAccess<Library>::Field(*this, name));
}

template <typename Library>
std::vector<BasicJsonObject<Library>> BasicJsonObject<Library>::Objects(
    std::string_view name) const {
  std::vector<BasicJsonObject> objects;
  if (const auto list = JsonAccess<Library>::Field(*this, name)) {
    Library::ForEachItem(*list,
                         [&](auto item) { objects.push_back(JsonAccess<Library>::Wrap(item)); });
  }
  return objects;
}

template <typename Library>
std::optional<int64_t> BasicJsonObject<Library>::Number(std::string_view name) const {
  const auto field = JsonAccess<Library>::Field(*this, name);
  return field ? Library::Number(*field) : std::nullopt;
}

template <typename Library>
bool BasicJsonObject<Library>::IsTrue(std::string_view name) const {
  const auto field = JsonAccess<Library>::Field(*this, name);
  return field && Library::IsTrue(*field);
}

template <typename Library>
std::string_view BasicJsonObject<Library>::Text(std::string_view name) const {
  const auto field = JsonAccess<Library>::Field(*this, name);
  return field ? Library::Text(*field) : "";
}

template <typename Library>
std::string BasicJsonObject<Library>::Bytes(std::string_view name) const {
  const typename JsonAccess<Library>::Original field(*this, name);
  return field.value ? field.Decode(Library::Text(*field.value)) : "";
}

template <typename Library>
std::vector<std::string> BasicJsonObject<Library>::Strings(std::string_view name) const {
  const typename JsonAccess<Library>::Original field(*this, name);
  std::vector<std::string> strings;
  if (!field.value) return strings;
  Library::ForEachItem(*field.value,
                       [&](auto item) { strings.push_back(field.Decode(Library::Text(item))); });
  return strings;
}

template <typename Library>
std::map<std::string, std::string> BasicJsonObject<Library>::StringMap(
    std::string_view name) const {
  const typename JsonAccess<Library>::Original field(*this, name);
  std::map<std::string, std::string> strings;
  if (!field.value) return strings;
  Library::ForEachMember(*field.value, [&](std::string_view key, auto value) {
    strings[field.Decode(key)] = field.Decode(Library::Text(value));
  });
  return strings;
}

template <typename Library>
std::string BasicJsonObject<Library>::Json() const {
  return present_ ? Library::Json(JsonAccess<Library>::Unwrap(*this)) : "null";
}

template <typename Library>
BasicJsonParser<Library>::BasicJsonParser() : library_(std::make_unique<Library>()) {}

template <typename Library>
BasicJsonParser<Library>::~BasicJsonParser() = default;

template <typename Library>
BasicJsonObject<Library> BasicJsonParser<Library>::Parse(std::string_view text) {
  return JsonAccess<Library>::Wrap(text.empty() ? std::nullopt : library_->Parse(text));
}

}  // namespace cordon::audit
