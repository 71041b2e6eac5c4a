// Visits the fields of a plain struct, as the compiler finds them. A field that is added later is
// visited too, or the build fails; none can be forgotten.
#pragma once

#include <cstddef>
#include <type_traits>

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

}  // namespace cordon
