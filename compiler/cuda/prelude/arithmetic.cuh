// The elementwise ops that CUDA's library lacks or defines otherwise, with the meaning that ir/src/evaluate.cpp gives
// them.

using namespace tracefuse::detail;

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

#define INLINE __device__ __forceinline__

namespace op {

template <class T>
constexpr bool is_float = T(0.5) != T(0) && sizeof(T) > 1;
template <class T>
constexpr bool is_signed = T(-1) < T(0);
template <class T>
constexpr unsigned bits = 8 * sizeof(T);

// Integers wrap, which C++ promises only of unsigned ones.
template <class T>
INLINE auto wrapping(T a) {
  if constexpr (is_float<T>) return a;
  else if constexpr (sizeof(T) == 8) return uint64(a);
  else return uint32(a);
}

template <class T>
INLINE T add(T a, T b) {
  return T(wrapping(a) + wrapping(b));
}
template <class T>
INLINE T subtract(T a, T b) {
  return T(wrapping(a) - wrapping(b));
}
template <class T>
INLINE T multiply(T a, T b) {
  return T(wrapping(a) * wrapping(b));
}
template <class T>
INLINE T negative(T a) {
  return T(-wrapping(a));
}
template <class T>
INLINE T absolute(T a) {
  return a < T(0) ? negative(a) : a;
}
template <class T>
INLINE T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}
template <class T>
INLINE T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}
template <class T>
INLINE T fmin(T a, T b) {
  return a < b || b != b ? a : b;
}
template <class T>
INLINE T fmax(T a, T b) {
  return a > b || b != b ? a : b;
}
template <class T>
INLINE T bitwise_and(T a, T b) {
  return T(a & b);
}
template <class T>
INLINE T bitwise_or(T a, T b) {
  return T(a | b);
}
template <class T>
INLINE T bitwise_xor(T a, T b) {
  return T(a ^ b);
}
template <class T>
INLINE T invert(T a) {
  return T(~a);
}
INLINE bool invert(bool a) { return !a; }
template <class T>
INLINE bool equal(T a, T b) {
  return a == b;
}
template <class T>
INLINE bool not_equal(T a, T b) {
  return a != b;
}
template <class T>
INLINE bool less(T a, T b) {
  return a < b;
}
template <class T>
INLINE bool less_equal(T a, T b) {
  return a <= b;
}
template <class T>
INLINE T where(bool condition, T a, T b) {
  return condition ? a : b;
}
template <class T>
INLINE T left_shift(T a, T b) {
  return uint64(b) < bits<T> ? T(wrapping(a) << b) : T(0);
}

template <class T>
INLINE T right_shift(T a, T b) {
  if (uint64(b) < bits<T>) return T(a >> b);
  return is_signed<T> ? T(a >> (bits<T> - 1)) : T(0);
}

template <class T>
INLINE T divide(T a, T b) {
  if constexpr (is_float<T>) return a / b;
  else if (is_signed<T> && b == T(-1)) return negative(a);
  else return b == 0 ? T(0) : T(a / b);
}

template <class T>
INLINE T fmod(T a, T b) {
  return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T>
INLINE T power(T base, T exponent) {
  T result = 1;
  for (auto rest = wrapping(exponent); rest != 0; rest >>= 1, base = multiply(base, base)) {
    if (rest & 1) result = multiply(result, base);
  }
  return result;
}

template <class T>
INLINE T copy(T a, T /*replaced*/) {
  return a;
}

INLINE float32 reinterpret(int32 a) { return __int_as_float(a); }
INLINE float64 reinterpret(int64 a) { return __longlong_as_double(a); }
INLINE int32 reinterpret(float32 a) { return __float_as_int(a); }
INLINE int64 reinterpret(float64 a) { return __double_as_longlong(a); }
INLINE float32 absolute(float32 a) { return fabsf(a); }
INLINE float64 absolute(float64 a) { return fabs(a); }
INLINE float32 fmod(float32 a, float32 b) { return fmodf(a, b); }
INLINE float64 fmod(float64 a, float64 b) { return ::fmod(a, b); }
// NumPy's first power is exact, and the library's is not.
INLINE float32 power(float32 a, float32 b) { return b == 1 ? a : powf(a, b); }
INLINE float64 power(float64 a, float64 b) { return b == 1 ? a : pow(a, b); }
INLINE float32 hypot(float32 a, float32 b) { return hypotf(a, b); }

// The library's can round the largest numbers up to infinity.
INLINE float64 hypot(float64 a, float64 b) {
  const float64 larger = fmax(fabs(a), fabs(b));
  if (isinf(larger)) return larger;
  const float64 scale = larger > 0x1p500 ? 0x1p-600 : larger < 0x1p-500 ? 0x1p600 : 1;
  const float64 smaller = minimum(fabs(a), fabs(b)) * scale;
  return sqrt(fma(larger * scale, larger * scale, smaller * smaller)) / scale;
}

// As x86-64 converts: whatever does not fit becomes the lowest integer.
template <class To, class From>
INLINE To truncate(From a) {
  const From limit = From(1ULL << (bits<To> - 1));
  return a > -limit && a < limit ? To(a) : To(1ULL << (bits<To> - 1));
}

template <class To, class From>
INLINE To cast(From a) {
  if constexpr (!is_float<From> || is_float<To> || To(2) == To(1)) return To(a);
  else if constexpr (sizeof(To) == 8 && !is_signed<To>)
    return a >= From(0x1p63) ? uint64(truncate<int64>(a - From(0x1p63))) ^ (1ULL << 63) : uint64(truncate<int64>(a));
  else if constexpr (sizeof(To) == 8 || (sizeof(To) == 4 && !is_signed<To>)) return To(truncate<int64>(a));
  else return To(truncate<int32>(a));
}

}  // namespace op
