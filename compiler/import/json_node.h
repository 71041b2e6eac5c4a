// A value in a JSON profile, with its location for error messages.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "compiler/import/profile.h"

namespace cordon::import {

class JsonNode {
 public:
  static llvm::Expected<JsonNode> Parse(const std::string& path, std::string_view text,
                                        Warnings& warnings);

  // False for an absent member and for null.
  explicit operator bool() const;
  bool IsObject() const;
  bool IsString() const;

  std::string Place() const;  // "p.json: syscalls[3].args"
  llvm::Error Error(const std::string& message) const { return ErrorAt(Place(), message); }

  // Keys match in any letter case, as they do for Docker and runc.
  JsonNode operator[](std::string_view key) const;

  // Fails on anything but an object, and warns of each key that is not `known`.
  llvm::Error ExpectKeys(std::initializer_list<std::string_view> known, Warnings& warnings) const;

  // Sorted by key. Empty for anything but an object.
  std::vector<std::pair<std::string, JsonNode>> Members() const;

  // An absent list is empty.
  llvm::Expected<std::vector<JsonNode>> Items() const;
  llvm::Expected<std::vector<std::string>> Strings() const;

  llvm::Expected<std::string> String() const;
  llvm::Expected<uint64_t> Number(uint64_t most = kAllBits) const;
  llvm::Expected<uint64_t> NumberOr(uint64_t absent, uint64_t most = kAllBits) const;
  llvm::Expected<uint64_t> Bits() const;  // A negative number wraps.

  // The start of a "comment" member, safe to print.
  std::string Comment() const;

 private:
  struct Document;

  JsonNode Child(const nlohmann::json* value, const std::string& step) const;
  llvm::Error Expected(const std::string& what) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_ = nullptr;
  std::string path_;
};

}  // namespace cordon::import
