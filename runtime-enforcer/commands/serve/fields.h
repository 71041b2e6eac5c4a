// Takes the fields out of one request's JSON, checking each one's type and range. It keeps the
// first mistake and goes on, so the code that reads a request has no branches for errors.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "support/error.h"

namespace cordon::enforcer::serve {

class Fields {
 public:
  static constexpr uint64_t kMaxNumber = uint64_t{1} << 53;  // JavaScript's limit.

  // Fails unless `line` is a JSON object.
  static llvm::Expected<Fields> Parse(std::string line);

  Fields(Fields&&) noexcept;
  ~Fields();

  bool Has(const char* name) const;
  void Require(std::initializer_list<const char*> names);
  void Reject(std::string mistake);

  // Each of these returns nothing, or an empty value, for a field that is absent or wrong.
  std::optional<bool> Bool(const char* name);
  std::optional<uint64_t> Number(const char* name, uint64_t least = 1, uint64_t most = kMaxNumber);
  std::optional<std::string> AnyText(const char* name);
  std::optional<std::string> Text(const char* name);  // Not empty, and without NUL.
  std::vector<std::string> Texts(const char* name);
  std::map<std::string, std::string> TextMap(const char* name);
  std::optional<size_t> Choice(const char* name, std::initializer_list<std::string_view> words);
  std::optional<Fields> Object(const char* name);

  bool IsText(const char* name) const;

  // The first mistake, which may be a field that nobody took. Empty if there is none.
  std::string Mistake() const;

 private:
  explicit Fields(nlohmann::json object);

  std::optional<nlohmann::json> Take(const char* name);
  void Expected(const char* name, const std::string& what);

  std::unique_ptr<nlohmann::json> object_;
  std::string mistake_;
};

}  // namespace cordon::enforcer::serve
