// Reads what JsonWriter wrote, through simdjson, whose header only json_reader.cpp sees.
// A field that is absent or of another type reads as empty, so readers tolerate what they do not
// know and check for what they need.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::audit {

// A view of one object. It is valid until its parser parses again.
class JsonObject {
 public:
  explicit operator bool() const { return present_; }

  JsonObject Object(std::string_view name) const;
  std::vector<JsonObject> Objects(std::string_view name) const;
  std::optional<int64_t> Number(std::string_view name) const;
  bool IsTrue(std::string_view name) const;
  std::string_view Text(std::string_view name) const;

  // These give the original bytes, from the `_base64` sibling if there is one.
  std::string Bytes(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  std::map<std::string, std::string> StringMap(std::string_view name) const;

  // The object as JSON on one line.
  std::string Json() const;

 private:
  friend struct JsonAccess;

  bool present_ = false;
  std::array<uint64_t, 2> element_{};
};

class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // The result is false unless `text` is one JSON object.
  JsonObject Parse(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cordon::audit
