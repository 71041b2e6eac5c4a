// Packs plain data into bytes, and reads it back. Every message between our processes uses this
// encoding, and so do the caches and a guest's plan.
//
// A value is its fields in order, in this machine's byte order and with no names. A string, vector
// or map starts with a 32-bit count, an optional with a bool, and a variant with a byte for its
// index. Both sides must therefore be built from the same types.
//
// The reader is safe on any bytes. This file needs no library, so the static helpers use it too.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/fields.h"

namespace cordon {

template <typename T>
concept Scalar =
    std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::chrono::milliseconds>;

class Packer {
 public:
  template <typename... T>
  void operator()(const T&... values) {
    (Put(values), ...);
  }

  const std::string& bytes() const { return bytes_; }
  std::string& bytes() { return bytes_; }

 private:
  template <typename T>
  void Put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (!std::is_empty_v<T>) {
      VisitFields(value, std::ref(*this));
    }
  }
  void Put(const std::string& text) {
    Put(static_cast<uint32_t>(text.size()));
    bytes_ += text;
  }
  template <typename T, size_t kSize>
  void Put(const std::array<T, kSize>& items) {
    for (const T& item : items) Put(item);
  }
  template <typename T>
  void Put(const std::vector<T>& items) {
    Put(static_cast<uint32_t>(items.size()));
    for (const T& item : items) Put(item);
  }
  template <typename Key, typename T>
  void Put(const std::map<Key, T>& items) {
    Put(static_cast<uint32_t>(items.size()));
    for (const auto& [key, item] : items) (*this)(key, item);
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
  template <typename... T>
  void Put(const std::variant<T...>& value) {
    Put(static_cast<uint8_t>(value.index()));
    std::visit(std::ref(*this), value);
  }

  std::string bytes_;
};

// Fills values that were just constructed. It fails at a read past the end, at a bool, enumerator
// or variant index that does not exist, at a repeated key, and at nesting that is too deep. A count
// alone never makes it allocate more than the size of the input.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <typename... T>
  void operator()(T&... values) {
    (Get(values), ...);
  }

  // Whether every read succeeded, and no byte is left over.
  bool done() const { return ok_ && rest_.empty(); }

 private:
  // Only a recursive type, such as a syscall rule's condition, can come near this.
  static constexpr size_t kMaxDepth = 2048;

  // After a failure nothing is left to read, so each loop and recursion ends.
  bool Expect(bool condition) {
    if (!condition) {
      ok_ = false;
      rest_ = {};
    }
    return condition;
  }
  template <typename T>
  T Next() {
    T value{};
    Get(value);
    return value;
  }
  template <typename T>
  void GetNested(T& value) {
    if (Expect(++depth_ <= kMaxDepth)) Get(value);
    --depth_;
  }

  template <typename T>
  void Get(T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto number = Next<std::make_unsigned_t<std::underlying_type_t<T>>>();
      if (Expect(IsEnumerator<T>(number))) value = static_cast<T>(number);
    } else if constexpr (Scalar<T>) {
      if (!Expect(sizeof value <= rest_.size())) return;
      std::memcpy(static_cast<void*>(&value), rest_.data(), sizeof value);
      rest_.remove_prefix(sizeof value);
    } else if constexpr (!std::is_empty_v<T>) {
      VisitFields(value, std::ref(*this));
    }
  }
  void Get(bool& value) {
    const auto byte = Next<uint8_t>();
    value = Expect(byte <= 1) && byte == 1;
  }
  void Get(std::string& text) {
    const auto size = Next<uint32_t>();
    if (!Expect(size <= rest_.size())) return;
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }
  template <typename T, size_t kSize>
  void Get(std::array<T, kSize>& items) {
    for (T& item : items) Get(item);
  }
  template <typename T>
  void Get(std::vector<T>& items) {
    static_assert(!std::is_empty_v<T>, "each item must take up some of the input");
    size_t count = Next<uint32_t>();
    items.clear();
    items.reserve(std::min(count, rest_.size() / sizeof(T)));
    for (; ok_ && count > 0; --count) GetNested(items.emplace_back());
  }
  template <typename Key, typename T>
  void Get(std::map<Key, T>& items) {
    for (auto count = Next<uint32_t>(); ok_ && count > 0; --count) {
      const auto [entry, is_new] = items.try_emplace(Next<Key>());
      if (Expect(is_new)) GetNested(entry->second);
    }
  }
  template <typename T>
  void Get(std::optional<T>& value) {
    value.reset();
    if (Next<bool>()) Get(value.emplace());
  }
  template <typename T>
  void Get(std::shared_ptr<const T>& value) {
    const std::shared_ptr<T> made = Next<bool>() ? std::make_shared<T>() : nullptr;
    if (made) GetNested(*made);
    value = made;
  }
  template <typename... T>
  void Get(std::variant<T...>& value) {
    const size_t wanted = Next<uint8_t>();
    size_t index = 0;
    Expect(((index++ == wanted && (Get(value.template emplace<T>()), true)) || ...));
  }

  std::string_view rest_;
  size_t depth_ = 0;
  bool ok_ = true;
};

template <typename... T>
std::string Pack(const T&... values) {
  Packer packer;
  packer(values...);
  return std::move(packer.bytes());
}

// Whether `bytes` are exactly these values. If not, the values must not be used.
template <typename... T>
[[nodiscard]] bool Unpack(std::string_view bytes, T&... values) {
  Unpacker unpacker(bytes);
  unpacker(values...);
  return unpacker.done();
}

}  // namespace cordon
