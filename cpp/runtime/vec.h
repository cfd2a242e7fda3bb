// The vector type. Only this file and those in kernels/isa/ know the instruction set.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <unsupported/Eigen/SpecialFunctions>

namespace fastnn {

using Packet = Eigen::internal::packet_traits<float>::type;
constexpr int kLanes = Eigen::internal::packet_traits<float>::size;
static_assert(kLanes >= 4, "fastnn needs a processor with vector registers");

// The compiler's own vectors: arithmetic, comparisons and ?: work lane by lane.
typedef float Vec __attribute__((vector_size(4 * kLanes), may_alias));
typedef int32_t IntVec __attribute__((vector_size(4 * kLanes), may_alias));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes), may_alias));
typedef int16_t Shorts __attribute__((vector_size(4 * kLanes)));
typedef uint16_t UnsignedShorts __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float x) { return Eigen::internal::pset1<Packet>(x); }
inline Vec to_float(IntVec x) { return __builtin_convertvector(x, Vec); }

inline IntVec lane_numbers() {
  IntVec numbers{};
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

inline Vec load(const float* from) { return Eigen::internal::ploadu<Packet>(from); }
inline void store(float* to, Vec x) { Eigen::internal::pstoreu<float, Packet>(to, x); }

// Reads the first n lanes; the others are zero.
inline Vec load(const float* from, int n) {
  if (n == kLanes) return load(from);
#if defined(FASTNN_SANITIZE)  // AddressSanitizer does not see masked loads and stores
  Vec x{};
  std::memcpy(&x, from, n * sizeof(float));
  return x;
#elif defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << n) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < n));
#else
  Vec x{};
  for (int i = 0; i < n; ++i) x[i] = from[i];
  return x;
#endif
}

inline void store(float* to, Vec x, int n) {
  if (n == kLanes) return store(to, x);
#if defined(FASTNN_SANITIZE)
  std::memcpy(to, &x, n * sizeof(float));
#elif defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << n) - 1, x);
#else
  for (int i = 0; i < n; ++i) to[i] = x[i];
#endif
}

// An address that may lie outside any array, and so may only be prefetched.
inline const void* displaced(const void* start, int64_t bytes) {
  return reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + bytes);
}
inline void prefetch(const void* start, int64_t bytes) { __builtin_prefetch(displaced(start, bytes)); }
// The same, for data that should wait in the second-level cache.
inline void prefetch_far(const void* start, int64_t bytes) {
  __builtin_prefetch(displaced(start, bytes), 0, 2);
}

inline int live_lanes(int64_t remaining) { return static_cast<int>(std::min<int64_t>(remaining, kLanes)); }

// Calls body(first index, live lanes) over [0, count), so that a tail needs no formula of its own.
template <class Body>
[[gnu::always_inline]] inline void for_lanes(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, kLanes);
  if (i < count) body(i, static_cast<int>(count - i));
}

inline Vec fma(Vec a, Vec b, Vec c) { return Eigen::internal::pmadd<Packet>(a, b, c); }
inline Vec max(Vec a, Vec b) { return Eigen::internal::pmax<Packet>(a, b); }
inline Vec min(Vec a, Vec b) { return Eigen::internal::pmin<Packet>(a, b); }
// Keeps NaN, unlike min and max.
inline Vec clip(Vec x, float limit) { return x > limit ? splat(limit) : x < -limit ? splat(-limit) : x; }
inline Vec tanh(Vec x) { return Eigen::internal::ptanh<Packet>(x); }
inline Vec erf(Vec x) { return Eigen::internal::perf<Packet>(x); }
inline float sum(Vec x) { return Eigen::internal::predux<Packet>(x); }
inline float largest(Vec x) { return Eigen::internal::predux_max<Packet>(x); }
// Whether a comparison held in any lane.
inline bool any(IntVec mask) { return Eigen::internal::predux_any<Packet>((Vec)mask); }

// Adding 1.5 * 2^23 rounds to the nearest integer and leaves it in the low bits.
constexpr float kRounder = 12582912.0f;

// exp(x) for x up to 88. It is exactly zero below -80, and so never a slow denormal. Keeps NaN.
inline Vec exp(Vec x) {
  constexpr float kBiased = kRounder + 127;  // the low bits become the exponent field of 2^n
  const Vec n = fma(x, splat(1.44269504f), splat(kBiased));
  const Vec rest = fma(n - kBiased, splat(-0.693147181f), x);
  // A minimax fit of exp on [-ln 2 / 2, ln 2 / 2], with a relative error of 1e-7.
  Vec fit = splat(0.00829022941f);
  for (float coefficient : {0.041898391f, 0.166676401f, 0.499991461f, 0.999999705f, 1.0f})
    fit = fma(fit, rest, splat(coefficient));
  return x < -80.0f ? Vec{} : fit * (Vec)((Bits)n << 23);
}

// Correctly rounded, which Eigen's fast square root is not.
inline Vec sqrt(Vec x) {
  Vec root;
  for (int i = 0; i < kLanes; ++i) root[i] = __builtin_sqrtf(x[i]);
  return root;
}

[[gnu::always_inline]] inline void transpose(Vec (&square)[kLanes]) {
  Eigen::internal::PacketBlock<Packet, kLanes> block;
  for (int i = 0; i < kLanes; ++i) block.packet[i] = square[i];
  Eigen::internal::ptranspose(block);
  for (int i = 0; i < kLanes; ++i) square[i] = block.packet[i];
}

// Vectors as int16: their sum, and every other signed byte widened.
inline IntVec add_int16(IntVec a, IntVec b) { return (IntVec)((UnsignedShorts)a + (UnsignedShorts)b); }
inline IntVec odd_bytes(IntVec x) { return (IntVec)((Shorts)x >> 8); }
inline IntVec even_bytes(IntVec x) { return odd_bytes((IntVec)((UnsignedShorts)x << 8)); }

// Makes the compiler produce x here, where it would otherwise reorder the work and spill registers.
[[gnu::always_inline]] inline void pin([[maybe_unused]] IntVec& x) {
#if defined(__AVX512F__)
  asm volatile("" : "+v"(x));
#endif
}

// Keeps a loaded vector in a register, where the compiler would otherwise load it again for each use.
[[gnu::always_inline]] inline Vec held(Vec x) {
#if defined(__AVX2__)
  asm("" : "+v"(x));
#endif
  return x;
}

}  // namespace fastnn
