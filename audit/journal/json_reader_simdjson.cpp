#include <simdjson.h>

#include "audit/journal/json_reader_methods.h"

namespace cordon::audit {

class Simdjson {
 public:
  using Value = simdjson::dom::element;

  std::optional<Value> Parse(std::string_view text) {
    return As<Value>(parser_.parse(text.data(), text.size()));
  }

  static bool IsObject(Value value) { return value.is_object(); }
  static bool IsTrue(Value value) { return As<bool>(value).value_or(false); }
  static std::optional<int64_t> Number(Value value) { return As<int64_t>(value); }
  static std::string_view Text(Value value) { return As<std::string_view>(value).value_or(""); }
  static std::string Json(Value value) { return simdjson::minify(value); }
  static std::optional<Value> Member(Value value, std::string_view name) {
    return As<Value>(value[name]);
  }
  static void ForEachItem(Value value, auto visit) {
    if (const auto array = As<simdjson::dom::array>(value)) {
      for (const Value item : *array) visit(item);
    }
  }
  static void ForEachMember(Value value, auto visit) {
    if (const auto object = As<simdjson::dom::object>(value)) {
      for (const auto& [key, member] : *object) visit(key, member);
    }
  }

 private:
  template <typename T>
  static std::optional<T> As(auto source) {
    T value{};
    return std::move(source).get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
  }

  simdjson::dom::parser parser_;
};

template class BasicJsonObject<Simdjson>;
template class BasicJsonParser<Simdjson>;

}  // namespace cordon::audit
