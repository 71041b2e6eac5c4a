#include "audit/journal/json_writer.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "audit/journal/base64.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

bool IsPlain(char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; }

std::string SiblingOf(std::string_view name) { return std::string(name) + "_base64"; }

// Appends the first character of `bytes`. Returns its length, or 0 if it is not UTF-8.
size_t AppendCharacter(std::string& out, std::string_view bytes) {
  const auto* const begin = reinterpret_cast<const llvm::UTF8*>(bytes.data());
  const llvm::UTF8* end = begin;
  llvm::UTF32 code = 0;
  if (llvm::convertUTF8Sequence(&end, begin + bytes.size(), &code, llvm::strictConversion) !=
      llvm::conversionOK) {
    out += "\\ufffd";
    return 0;
  }
  const std::string_view character = bytes.substr(0, end - begin);
  if (code == '"' || code == '\\') {
    out += {'\\', bytes.front()};
  } else if (code == '\n') {
    out += "\\n";
  } else if (code > 0xffff || Printable(character) == character) {
    out += character;
  } else {
    out += "\\u";
    for (const int shift : {12, 8, 4, 0}) out += llvm::hexdigit((code >> shift) & 0xf, true);
  }
  return character.size();
}

}  // namespace

void JsonWriter::Separate() {
  if (out_->empty()) return;
  const char last = out_->back();
  if (last != '{' && last != '[' && last != ':') *out_ += ',';
}

bool JsonWriter::Quote(std::string_view bytes) {
  Separate();
  *out_ += '"';
  bool utf8 = true;
  while (true) {
    const size_t plain =
        std::ranges::find_if(bytes, [](char byte) { return !IsPlain(byte); }) - bytes.begin();
    out_->append(bytes.substr(0, plain));
    bytes.remove_prefix(plain);
    if (bytes.empty()) break;
    const size_t length = AppendCharacter(*out_, bytes);
    utf8 &= length > 0;
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  *out_ += '"';
  return utf8;
}

bool JsonWriter::Key(std::string_view name) {
  const bool utf8 = Quote(name);
  *out_ += ':';
  return utf8;
}

JsonWriter& JsonWriter::BeginObject() { return Members("{"); }

JsonWriter& JsonWriter::BeginObject(std::string_view name) { return Raw(name, "{"); }

JsonWriter& JsonWriter::EndObject() {
  *out_ += '}';
  return *this;
}

JsonWriter& JsonWriter::BeginArray(std::string_view name) { return Raw(name, "["); }

JsonWriter& JsonWriter::EndArray() {
  *out_ += ']';
  return *this;
}

JsonWriter& JsonWriter::Bool(std::string_view name, bool value) {
  return Raw(name, value ? "true" : "false");
}

JsonWriter& JsonWriter::Number(std::string_view name, int64_t value) {
  return Raw(name, std::to_string(value));
}

JsonWriter& JsonWriter::String(std::string_view name, std::string_view bytes) {
  Key(name);
  return Quote(bytes) ? *this : String(SiblingOf(name), Base64(bytes));
}

JsonWriter& JsonWriter::StringUnlessEmpty(std::string_view name, std::string_view bytes) {
  return bytes.empty() ? *this : String(name, bytes);
}

JsonWriter& JsonWriter::Strings(std::string_view name, const std::vector<std::string>& values) {
  bool utf8 = true;
  BeginArray(name);
  for (const std::string& value : values) utf8 &= Quote(value);
  EndArray();
  if (utf8) return *this;
  BeginArray(SiblingOf(name));
  for (const std::string& value : values) Quote(Base64(value));
  return EndArray();
}

JsonWriter& JsonWriter::StringMap(std::string_view name,
                                  const std::map<std::string, std::string>& values) {
  bool utf8 = true;
  BeginObject(name);
  for (const auto& [key, value] : values) {
    utf8 &= Key(key);
    utf8 &= Quote(value);
  }
  EndObject();
  if (utf8) return *this;
  BeginObject(SiblingOf(name));
  for (const auto& [key, value] : values) String(Base64(key), Base64(value));
  return EndObject();
}

JsonWriter& JsonWriter::Raw(std::string_view name, std::string_view json) {
  Key(name);
  *out_ += json;
  return *this;
}

JsonWriter& JsonWriter::Members(std::string_view members) {
  if (!members.empty()) Separate();
  *out_ += members;
  return *this;
}

}  // namespace cordon::audit
