#include <nlohmann/json.hpp>

#include "audit/journal/json_reader_methods.h"

namespace cordon::audit {

class Nlohmann {
 public:
  struct Value {
    const nlohmann::json* json = nullptr;
    uint64_t padding = 0;
  };

  std::optional<Value> Parse(std::string_view text) {
    root_ = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    return Value{&root_};
  }

  static bool IsObject(Value value) { return value.json->is_object(); }
  static bool IsTrue(Value value) { return *value.json == true; }
  static std::optional<int64_t> Number(Value value) {
    const nlohmann::json& json = *value.json;
    const bool fits =
        json.is_number_unsigned() ? json.get<uint64_t>() <= INT64_MAX : json.is_number_integer();
    return fits ? std::optional(json.get<int64_t>()) : std::nullopt;
  }
  static std::string_view Text(Value value) {
    const auto* const text = value.json->get_ptr<const std::string*>();
    return text != nullptr ? std::string_view(*text) : "";
  }
  static std::string Json(Value value) { return value.json->dump(); }
  static std::optional<Value> Member(Value value, std::string_view name) {
    const auto found = value.json->find(std::string(name));
    return found != value.json->end() ? std::optional(Value{&*found}) : std::nullopt;
  }
  static void ForEachItem(Value value, auto visit) {
    if (!value.json->is_array()) return;
    for (const nlohmann::json& item : *value.json) visit(Value{&item});
  }
  static void ForEachMember(Value value, auto visit) {
    if (!IsObject(value)) return;
    for (const auto& member : value.json->items()) visit(member.key(), Value{&member.value()});
  }

 private:
  nlohmann::json root_;
};

template class BasicJsonObject<Nlohmann>;
template class BasicJsonParser<Nlohmann>;

}  // namespace cordon::audit
