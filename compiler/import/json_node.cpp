#include "compiler/import/json_node.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/syntax/source_text.h"
#include "support/text.h"

namespace cordon::import {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxShown = 500;

std::string Shortened(std::string_view text) {
  return Printable(text.substr(0, kMaxShown)) + (text.size() > kMaxShown ? "..." : "");
}

// Names the common mistake behind a syntax error at the byte `at`, if there is one.
std::string Advice(llvm::StringRef text, size_t at) {
  const llvm::StringRef rest = text.substr(at);
  if ((StartsWith(rest, "]") || StartsWith(rest, "}")) &&
      EndsWith(text.take_front(at).rtrim(), ",")) {
    return "; JSON allows no comma after the last item";
  }
  if (StartsWith(rest, "/") || StartsWith(rest, "#")) return "; JSON has no comments";
  const bool foreign = !rest.empty() && (rest.front() == '\'' || !llvm::isASCII(rest.front()));
  return foreign && IsUtf8(rest) ? "; found " + DescribeCharacter(rest) : "";
}

// A first pass, for what a parsed value no longer shows: syntax errors, repeated keys and depth.
class Inspector final : public Json::json_sax_t {
 public:
  std::string_view source;
  std::string problem;
  std::set<std::string> repeated;

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(std::string& name) override {
    const auto [earlier, is_new] = keys_.back().emplace(llvm::StringRef(name).lower(), name);
    if (is_new) return true;
    repeated.insert(name);
    if (earlier->second == name) return true;
    problem = "one object has both " + Quoted(earlier->second) + " and " + Quoted(name);
    return false;
  }

  bool parse_error(size_t offset, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view text = error.what();  // "[json.exception.parse_error.101] ..."
    problem =
        "invalid JSON: " + Shortened(text.substr(text.find("] ") + 2)) + Advice(source, offset - 1);
    return false;
  }

 private:
  bool Open() {
    keys_.emplace_back();
    if (keys_.size() <= kMaxDepth) return true;
    problem = "the JSON nests more than " + std::to_string(kMaxDepth) + " levels deep";
    return false;
  }

  bool Close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::map<std::string, std::string>> keys_;
};

}  // namespace

struct JsonNode::Document {
  std::string file;
  std::unique_ptr<const Json> root;
};

llvm::Expected<JsonNode> JsonNode::Parse(const std::string& path, std::string_view text,
                                         Warnings& warnings) {
  const std::string file = Printable(path);
  Inspector inspector;
  inspector.source = text;
  if (!Json::sax_parse(text, &inspector)) return ErrorAt(file, inspector.problem);
  for (const std::string& key : inspector.repeated) {
    warnings.Add(file, "an object has the key " + Quoted(key) + " twice; the last one counts");
  }
  JsonNode node;
  node.document_ =
      std::make_shared<Document>(Document{file, std::make_unique<Json>(Json::parse(text))});
  node.value_ = node.document_->root.get();
  return node;
}

JsonNode::operator bool() const { return value_ != nullptr && !value_->is_null(); }
bool JsonNode::IsObject() const { return value_ != nullptr && value_->is_object(); }
bool JsonNode::IsString() const { return value_ != nullptr && value_->is_string(); }

std::string JsonNode::Place() const {
  return path_.empty() ? document_->file : document_->file + ": " + path_;
}

JsonNode JsonNode::Child(const Json* value, const std::string& step) const {
  JsonNode child = *this;
  child.value_ = value;
  child.path_ += path_.empty() || step.starts_with('[') ? step : "." + step;
  return child;
}

llvm::Error JsonNode::Expected(const std::string& what) const {
  if (value_ == nullptr) return Error("missing; expected " + what);
  return Error("expected " + what + ", found " +
               (value_->is_structured() ? std::string("an ") + value_->type_name()
                                        : Shortened(value_->dump())));
}

JsonNode JsonNode::operator[](std::string_view key) const {
  if (IsObject()) {
    for (auto member = value_->begin(); member != value_->end(); ++member) {
      if (llvm::StringRef(member.key()).equals_insensitive(key)) {
        return Child(&*member, member.key());
      }
    }
  }
  return Child(nullptr, std::string(key));
}

llvm::Error JsonNode::ExpectKeys(std::initializer_list<std::string_view> known,
                                 Warnings& warnings) const {
  if (!IsObject()) return Expected("an object");
  for (const auto& member : value_->items()) {
    const llvm::StringRef key = member.key();
    if (std::ranges::any_of(known, [&](auto name) { return key.equals_insensitive(name); })) {
      continue;
    }
    const std::optional<std::string_view> nearest = Nearest(key, known);
    warnings.Add(Place(), "the unknown key " + Quoted(key) + " is ignored" +
                              (nearest ? "; did you mean " + Quoted(*nearest) + "?" : ""));
  }
  return llvm::Error::success();
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::Members() const {
  std::vector<std::pair<std::string, JsonNode>> members;
  if (!IsObject()) return members;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    members.emplace_back(member.key(), Child(&*member, Shortened(member.key())));
  }
  return members;
}

llvm::Expected<std::vector<JsonNode>> JsonNode::Items() const {
  std::vector<JsonNode> items;
  if (!*this) return items;
  if (!value_->is_array()) return Expected("a list");
  for (const Json& item : *value_) {
    items.push_back(Child(&item, "[" + std::to_string(items.size()) + "]"));
  }
  return items;
}

llvm::Expected<std::vector<std::string>> JsonNode::Strings() const {
  CORDON_ASSIGN(const std::vector<JsonNode> items, Items());
  std::vector<std::string> strings;
  for (const JsonNode& item : items) {
    CORDON_ASSIGN(strings.emplace_back(), item.String());
  }
  return strings;
}

llvm::Expected<std::string> JsonNode::String() const {
  if (!IsString()) return Expected("a string");
  return value_->get<std::string>();
}

llvm::Expected<uint64_t> JsonNode::Number(uint64_t most) const {
  if (value_ == nullptr || !value_->is_number_unsigned() || value_->get<uint64_t>() > most) {
    return Expected("a whole number from 0 to " + std::to_string(most));
  }
  return value_->get<uint64_t>();
}

llvm::Expected<uint64_t> JsonNode::NumberOr(uint64_t absent, uint64_t most) const {
  return *this ? Number(most) : absent;
}

llvm::Expected<uint64_t> JsonNode::Bits() const {
  if (value_ == nullptr || !value_->is_number_integer()) return Expected("a whole number");
  return value_->get<uint64_t>();
}

std::string JsonNode::Comment() const {
  const JsonNode comment = (*this)["comment"];
  return comment.IsString() ? Shortened(comment.value_->get_ref<const std::string&>()) : "";
}

}  // namespace cordon::import
