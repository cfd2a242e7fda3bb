#include "kernels/quantise.h"

#include <array>
#include <limits>

#include "kernels/isa.h"
#include "runtime/random.h"

namespace fastnn {
namespace {

constexpr float kSmallest = 1e-30f;
// No dot product of two lines this long passes 2^31, by Cauchy-Schwarz, even after rounding.
constexpr float kLongestLine = 46000.0f;
// A value from each side must add up to an int16. Activations, on the left, have the larger outliers.
constexpr float kLargestLeft = 22527.0f, kLargestRight = 10239.0f;

Bits round_product(Vec x, Vec factor) { return (Bits)fma(x, factor, splat(kRounder)); }

// Compares bit patterns, in which NaN ranks above every number and so is never lost.
IntVec wider(IntVec widest, Vec x) {
  const IntVec magnitude = (IntVec)x & 0x7fffffff;
  return magnitude > widest ? magnitude : widest;
}

// Brings each line into [-1, 1]: `shrink` does it, and `size` undoes it.
struct Range {
  Vec size, shrink;

  explicit Range(Vec widest) {
    const auto finite = widest <= std::numeric_limits<float>::max();
    size = finite ? widest : splat(std::numeric_limits<float>::quiet_NaN());
    shrink = (finite & (widest >= kSmallest)) ? 1.0f / widest : Vec{};
  }
};

template <int kSize>
[[gnu::always_inline]] inline void hadamard(Vec (&x)[kSize]) {
#pragma GCC unroll 4
  for (int half = 1; half < kSize; half *= 2) {
#pragma GCC unroll 16
    for (int i = 0; i < kSize; ++i) {
      if (i & half) continue;
      const Vec a = x[i], b = x[i + half];
      x[i] = a + b;
      x[i + half] = a - b;
    }
  }
}

struct Extent {
  Vec widest, squares;
};

// A small rotation, which halves an outlier against the length of its line and so keeps it under the cap.
// It cannot overflow, and divides a product by kSpread.
Extent spread(Vec* values, int64_t count) {
  IntVec widest[kSpread] = {};
  Vec squares[kSpread];
  for (Vec& total : squares) total = splat(std::numeric_limits<float>::min());  // never a slow denormal
  for (int64_t k = 0; k < count; k += kSpread) {
    Vec x[kSpread];
    for (int i = 0; i < kSpread; ++i) x[i] = values[k + i] * (1.0f / kSpread);
    hadamard(x);
    for (int i = 0; i < kSpread; ++i) {
      widest[i] = wider(widest[i], values[k + i] = x[i]);
      squares[i] = fma(x[i], x[i], squares[i]);
    }
  }
  for (int i = 1; i < kSpread; ++i) {
    widest[0] = wider(widest[0], (Vec)widest[i]);
    squares[0] += squares[i];
  }
  return {(Vec)widest[0], squares[0]};
}

// The lengths of the shrunk lines. Only those whose squares left the range of floats are summed again.
Vec shrunk_lengths(const Vec* values, int64_t count, const Extent& extent, Vec shrink) {
  const IntVec extreme = (shrink > 0.0f) & ((extent.widest < 1e-15f) | (extent.widest > 1e15f));
  const Vec lengths = sqrt(extent.squares) * shrink;
  if (!any(extreme)) return lengths;
  Vec squares{};
  for (int64_t k = 0; k < count; ++k) squares = fma(values[k] * shrink, values[k] * shrink, squares);
  return extreme ? sqrt(squares) : lengths;
}

Vec largest_magnitudes(const Vec* values, int64_t count) {
  IntVec even{}, odd{};
  for (int64_t k = 0; k < count; k += 2) {
    even = wider(even, values[k]);
    odd = wider(odd, values[k + 1]);
  }
  return (Vec)wider(even, (Vec)odd);
}

// Without these, a line's mean would pile up in the first value of each block.
const std::array<float, kRotation> kSigns = [] {
  std::array<float, kRotation> signs{};
  for (uint32_t i = 0; i < kRotation; ++i) signs[i] = mix32(i) & 1 ? -1.0f : 1.0f;
  return signs;
}();

// Spreads each outlier over its block. Done to both operands, it multiplies their product by kRotation.
IntVec rotate_block(Vec* block, Vec shrink, IntVec widest) {
  for (int first = 0; first < kRotation; first += 16) {
    Vec x[16];
    for (int i = 0; i < 16; ++i) x[i] = block[first + i] * shrink * kSigns[first + i];
    hadamard(x);
    for (int i = 0; i < 16; ++i) block[first + i] = x[i];
  }
  for (int first = 0; first < 16; ++first) {
    Vec x[kRotation / 16];
    IntVec widest_here{};
    for (int i = 0; i < kRotation / 16; ++i) x[i] = block[first + 16 * i];
    hadamard(x);
    for (int i = 0; i < kRotation / 16; ++i) {
      block[first + 16 * i] = x[i];
      widest_here = wider(widest_here, x[i]);
    }
    widest = wider(widest, (Vec)widest_here);
  }
  return widest;
}

// Rounds pairs of values to int16 cells. Returns the sum of each line's terms of Winograd's identity, if any.
template <int kSteps>
Vec round_pairs(const Vec* values, int64_t steps, Vec factor, Vec* out) {
  IntVec correction{};
  for (int64_t k = 0; k < steps; k += kSteps, values += 2 * kSteps) {
    Bits cells[kSteps];
    for (int i = 0; i < kSteps; ++i) {
      const Bits low = round_product(values[2 * i], factor), high = round_product(values[2 * i + 1], factor);
      out[k + i] = (Vec)(cells[i] = (low & 0xffff) | high << 16);
    }
    if constexpr (kSteps == kWinogradSteps)
      correction = dot_int16(correction, (IntVec)cells[0], (IntVec)cells[1]);
  }
  return (Vec)correction;
}

}  // namespace

void quantise_int16(Vec* values, int64_t steps, Vec* out, Packing packing, Side side) {
  const Extent extent = spread(values, 2 * steps);
  const Range range(extent.widest);
  const Vec norm = shrunk_lengths(values, 2 * steps, extent, range.shrink);
  const float most = side == Side::left ? kLargestLeft : kLargestRight;
  const Vec levels = norm > kLongestLine / most ? kLongestLine / norm : splat(most);
  const auto round = packing == Packing::winograd ? round_pairs<kWinogradSteps> : round_pairs<1>;
  out[steps] = range.size / levels * (side == Side::left ? float{kSpread} : 1.0f);
  out[steps + 1] = round(values, steps, levels * range.shrink, out);
}

void quantise_int8(Vec* values, int64_t steps, Vec* out, Packing packing, Side side) {
  const Range range(largest_magnitudes(values, 4 * steps));
  IntVec widest{};
  for (int64_t k = 0; k < 4 * steps; k += kRotation) widest = rotate_block(values + k, range.shrink, widest);
  const Vec levels = (Vec)widest > 0.0f ? 127.0f / (Vec)widest : splat(1.0f);
  // An offset on the left adds a term to each right line's products.
  const IntVec offsets = (IntVec)(Bits{} + (packing == Packing::unsigned_left ? 0x80808080u : 0u));
  IntVec correction{};
  for (int64_t k = 0; k < steps; ++k) {
    Bits cell{};
    for (int i = 0; i < 4; ++i) cell |= (round_product(values[4 * k + i], levels) & 0xff) << (8 * i);
    if (side == Side::left) {
      out[k] = (Vec)((IntVec)cell ^ offsets);
    } else {
      out[k] = (Vec)cell;
      correction = dot_int8(correction, offsets, (IntVec)cell);
    }
  }
  out[steps] = range.size / (side == Side::left ? levels * float{kRotation} : levels);
  out[steps + 1] = (Vec)correction;
}

}  // namespace fastnn
