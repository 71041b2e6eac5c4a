// Finds the fields of a plain struct and the enumerators of an enum, by asking the compiler. One
// that is added later is found too, or the build fails, so there is no list to keep up to date.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace cordon {

struct AnyField {
  template <typename T>
  operator T() const;
};

template <typename T, typename... Fields>
constexpr size_t FieldCount() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return FieldCount<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// Calls `visit` with all the fields at once.
template <typename T, typename Visit>
void VisitFields(T& value, Visit visit) {
  constexpr size_t kCount = FieldCount<std::remove_const_t<T>>();
  static_assert(kCount >= 1 && kCount <= 24, "add a line below");
#define CORDON_FIELDS(count, ...)    \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    visit(__VA_ARGS__);              \
  }
  CORDON_FIELDS(1, a)
  CORDON_FIELDS(2, a, b)
  CORDON_FIELDS(3, a, b, c)
  CORDON_FIELDS(4, a, b, c, d)
  CORDON_FIELDS(5, a, b, c, d, e)
  CORDON_FIELDS(6, a, b, c, d, e, f)
  CORDON_FIELDS(7, a, b, c, d, e, f, g)
  CORDON_FIELDS(8, a, b, c, d, e, f, g, h)
  CORDON_FIELDS(9, a, b, c, d, e, f, g, h, i)
  CORDON_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  CORDON_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  CORDON_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  CORDON_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  CORDON_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  CORDON_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  CORDON_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  CORDON_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  CORDON_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  CORDON_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  CORDON_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  CORDON_FIELDS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  CORDON_FIELDS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  CORDON_FIELDS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  CORDON_FIELDS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
#undef CORDON_FIELDS
}

// GCC and Clang end the function's name with "kName]" for an enumerator, and "(Enum)7]" otherwise.
template <auto kValue>
constexpr bool HasName() {
  const char* end = __PRETTY_FUNCTION__ + sizeof __PRETTY_FUNCTION__ - 3;
  while (*end >= '0' && *end <= '9') --end;
  return *end != ')';
}

// Whether `number` is an enumerator of the `enum class`. Only values from 0 to 64 are found.
template <typename Enum>
bool IsEnumerator(size_t number) {
  static constexpr auto kNamed = []<size_t... kValues>(std::index_sequence<kValues...>) {
    return std::array{HasName<static_cast<Enum>(kValues)>()...};
  }(std::make_index_sequence<65>());
  static_assert(!HasName<static_cast<Enum>(kNamed.size())>(), "the enum has too many values");
  return number < kNamed.size() && kNamed[number];
}

}  // namespace cordon
