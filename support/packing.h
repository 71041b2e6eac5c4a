// Packs plain data into bytes that only the same binary reads back, and only after their digest has
// been checked. It is no stored format.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/fields.h"

namespace cordon {

template <typename T>
concept Scalar = std::is_scalar_v<T> || std::is_same_v<T, std::chrono::milliseconds>;

class Packer {
 public:
  template <typename... T>
  void operator()(const T&... values) {
    (Put(values), ...);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  void Put(const T& value) {
    static_assert(!std::is_pointer_v<T>);
    if constexpr (Scalar<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      VisitFields(value, std::ref(*this));
    }
  }
  void Put(const std::string& text) {
    Put(static_cast<uint32_t>(text.size()));
    bytes_ += text;
  }
  template <typename T>
  void Put(const std::vector<T>& items) {
    Put(static_cast<uint32_t>(items.size()));
    for (const T& item : items) Put(item);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename T>
  void Put(const std::shared_ptr<const T>& value) {
    Put(value != nullptr);
    if (value) Put(*value);
  }

  std::string bytes_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <typename... T>
  void operator()(T&... values) {
    (Get(values), ...);
  }

 private:
  std::string_view Take(size_t count) {
    CORDON_CHECK(count <= rest_.size(), "these bytes were packed from the same types");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <typename T>
  T Next() {
    T value{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is overwritten.
    Get(value);
    return value;
  }

  template <typename T>
  void Get(T& value) {
    if constexpr (Scalar<T>) {
      std::memcpy(static_cast<void*>(&value), Take(sizeof value).data(), sizeof value);
    } else {
      VisitFields(value, std::ref(*this));
    }
  }
  void Get(std::string& text) { text = Take(Next<uint32_t>()); }
  template <typename T>
  void Get(std::vector<T>& items) {
    items.resize(Next<uint32_t>());
    for (T& item : items) Get(item);
  }
  template <typename T>
  void Get(std::optional<T>& value) {
    value = Next<bool>() ? std::optional(Next<T>()) : std::nullopt;
  }
  template <typename T>
  void Get(std::shared_ptr<const T>& value) {
    value = Next<bool>() ? std::make_shared<const T>(Next<T>()) : nullptr;
  }

  std::string_view rest_;
};

}  // namespace cordon
