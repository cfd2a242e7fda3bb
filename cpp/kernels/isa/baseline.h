// Any vectors of 128 bits, such as SSE2 and NEON, by the compiler's own operators.
#pragma once

#include "kernels/micro_kernel.h"
#include "runtime/vec.h"

namespace fastnn {

// 4 x 3 sums take 12 of SSE2's 16 registers.
constexpr int kTileRows = 4;
inline constexpr MicroKernel kMicroKernels[] = {
    {Precision::float32, Packing::plain, 3},
    {Precision::int16, Packing::plain, 3},
    {Precision::int8, Packing::plain, 3},
};

inline const char* default_variant() { return "plain"; }

inline IntVec dot_int16(IntVec total, IntVec a, IntVec b) {
  const auto low = [](IntVec x) { return (IntVec)((Bits)x << 16) >> 16; };
  return (IntVec)((Bits)total + (Bits)(low(a) * low(b)) + (Bits)((a >> 16) * (b >> 16)));
}

inline IntVec dot_int8(IntVec total, IntVec a, IntVec b) {
  return dot_int16(dot_int16(total, even_bytes(a), even_bytes(b)), odd_bytes(a), odd_bytes(b));
}

}  // namespace fastnn
