// The vector form of the epilogue and of its parts.
#pragma once

#include "kernels/epilogue.h"
#include "runtime/random.h"
#include "runtime/vec.h"

namespace fastnn {

// By exp(-|x|), which cannot overflow.
inline Vec sigmoid(Vec x) {
  const Vec small = exp((Vec)((Bits)x | 0x80000000u));
  return (x < 0.0f ? small : splat(1.0f)) / (1.0f + small);
}

inline Vec normal_cdf(Vec x) { return fma(splat(0.5f), erf(x * 0.70710678f), splat(0.5f)); }

// tanh(u) = 2 sigmoid(2u) - 1 turns the tanh form of GELU into x sigmoid(ax + bx^3).
constexpr float kGeluLinear = 1.59576912f, kGeluCubic = kGeluLinear * 0.044715f, kQuickGelu = 1.702f;
inline Vec gelu_tanh_gate(Vec x) { return sigmoid(x * (kGeluLinear + kGeluCubic * x * x)); }

template <Activation kKind>
[[gnu::always_inline]] inline Vec activate(Vec x) {
  if constexpr (kKind == Activation::identity) return x;
  if constexpr (kKind == Activation::relu) return x < 0.0f ? Vec{} : x;  // keeps NaN, unlike max
  if constexpr (kKind == Activation::gelu) return x * normal_cdf(x);
  if constexpr (kKind == Activation::gelu_tanh) return x * gelu_tanh_gate(x);
  if constexpr (kKind == Activation::quick_gelu) return x * sigmoid(kQuickGelu * x);
  if constexpr (kKind == Activation::silu) return x * sigmoid(x);
  if constexpr (kKind == Activation::tanh) return x == x ? tanh(x) : x;
  if constexpr (kKind == Activation::sigmoid) return sigmoid(x);
}

template <Activation kKind>
[[gnu::always_inline]] inline Vec slope(Vec x) {
  // GELU's slope is flat beyond 9, where its terms turn denormal and then overflow. NaN passes.
  if constexpr (kKind == Activation::gelu || kKind == Activation::gelu_tanh) x = clip(x, 9);
  const auto gated = [x](Vec gate, Vec steepness) { return gate + x * gate * (1.0f - gate) * steepness; };
  if constexpr (kKind == Activation::identity) return splat(1.0f);
  if constexpr (kKind == Activation::relu) return x > 0.0f ? splat(1.0f) : Vec{};
  if constexpr (kKind == Activation::gelu) return fma(x * 0.39894228f, exp(-0.5f * x * x), normal_cdf(x));
  if constexpr (kKind == Activation::gelu_tanh)
    return gated(gelu_tanh_gate(x), kGeluLinear + 3 * kGeluCubic * x * x);
  if constexpr (kKind == Activation::quick_gelu) return gated(sigmoid(kQuickGelu * x), splat(kQuickGelu));
  if constexpr (kKind == Activation::silu) return gated(sigmoid(x), splat(1.0f));
  const Vec y = activate<kKind>(x);
  return kKind == Activation::tanh ? 1.0f - y * y : y * (1.0f - y);
}

// Calls body with the activation as a compile-time constant, so that loops hold no switch.
template <int kCandidate = 0, class Body>
void with_activation(Activation kind, Body body) {
  constexpr auto kKind = static_cast<Activation>(kCandidate);
  if (kind == kKind) return body(std::integral_constant<Activation, kKind>{});
  if constexpr (kKind != Activation::sigmoid) with_activation<kCandidate + 1>(kind, body);
}

// Zero for dropped elements, and for the others the factor that keeps the mean.
inline Vec dropout_factors(float rate, Bits keys, Bits columns) {
  const IntVec draws = (IntVec)(mix32(keys + columns * 0x9e3779b9u) >> 8);
  return draws >= static_cast<int32_t>(rate * (1 << 24)) ? splat(1.0f / (1.0f - rate)) : Vec{};
}

inline Vec drop(const Dropout& dropout, Vec x, int64_t row, int64_t column) {
  if (!dropout.keys) return x;
  return x * dropout_factors(dropout.rate, Bits{} + dropout.keys[row],
                             (Bits)lane_numbers() + static_cast<uint32_t>(column));
}

template <Activation kKind>
[[gnu::always_inline]] inline Vec finish(const Epilogue& e, Vec x, int64_t row, int64_t column, int n,
                                         int64_t width) {
  const int64_t at = row * width + column;
  if (e.bias) x += load(e.bias + column, n);
  if (e.pre_activation) store(e.pre_activation + at, x, n);
  x = drop(e.dropout, activate<kKind>(x), row, column);
  return e.residual ? x + load(e.residual + at, n) : x;
}

}  // namespace fastnn
