// Reads what JsonWriter wrote. A field that is absent or of another type reads as empty, so readers
// tolerate what they do not know and check for what they need.
//
// JsonParser is simdjson's, for programs that read whole journals. Distributions have only a shared
// simdjson, which `cordon` does not link, so code on the path of a run uses LightJsonParser.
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
template <typename Library>
class BasicJsonObject {
 public:
  explicit operator bool() const { return present_; }

  BasicJsonObject Object(std::string_view name) const;
  std::vector<BasicJsonObject> Objects(std::string_view name) const;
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
  template <typename>
  friend struct JsonAccess;

  bool present_ = false;
  // Storage for a Library::Value, so that only one file includes the library's header.
  std::array<uint64_t, 2> value_{};
};

template <typename Library>
class BasicJsonParser {
 public:
  BasicJsonParser();
  ~BasicJsonParser();

  // The result is false unless `text` is one JSON object.
  BasicJsonObject<Library> Parse(std::string_view text);

 private:
  std::unique_ptr<Library> library_;
};

class Simdjson;
using JsonObject = BasicJsonObject<Simdjson>;
using JsonParser = BasicJsonParser<Simdjson>;

class Nlohmann;
using LightJsonObject = BasicJsonObject<Nlohmann>;
using LightJsonParser = BasicJsonParser<Nlohmann>;

}  // namespace cordon::audit
