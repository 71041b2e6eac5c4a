// Writes JSON on one line, with no tree in between: a general library is too slow for the journal.
//
// Strings may hold any bytes. Where a field's value is not UTF-8, the field shows U+FFFD for each
// bad byte, and a sibling NAME_base64 of the same shape holds every string of it in base64.
// Characters that a terminal would act on are always escaped.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::audit {

class JsonWriter {
 public:
  // Appends to `out`. The caller keeps the brackets balanced.
  explicit JsonWriter(std::string& out) : out_(&out) {}

  JsonWriter& BeginObject();  // At the top, or in an array.
  JsonWriter& BeginObject(std::string_view name);
  JsonWriter& EndObject();
  JsonWriter& BeginArray(std::string_view name);
  JsonWriter& EndArray();

  JsonWriter& Bool(std::string_view name, bool value);
  JsonWriter& Number(std::string_view name, int64_t value);
  JsonWriter& String(std::string_view name, std::string_view bytes);
  JsonWriter& StringUnlessEmpty(std::string_view name, std::string_view bytes);
  JsonWriter& Strings(std::string_view name, const std::vector<std::string>& values);
  JsonWriter& StringMap(std::string_view name, const std::map<std::string, std::string>& values);

  // `json` is a value that is already JSON.
  JsonWriter& Raw(std::string_view name, std::string_view json);
  // `members` is what another JsonWriter wrote, without braces around it.
  JsonWriter& Members(std::string_view members);

 private:
  void Separate();
  // These two return whether the bytes were valid UTF-8.
  bool Key(std::string_view name);
  bool Quote(std::string_view bytes);

  std::string* out_;
};

}  // namespace cordon::audit
