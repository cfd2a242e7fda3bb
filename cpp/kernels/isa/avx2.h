// AVX2 with FMA.
#pragma once

#include "kernels/micro_kernel.h"
#include "runtime/vec.h"

namespace fastnn {

// 4 x 3 sums take 12 of the 16 registers.
constexpr int kTileRows = 4;
inline constexpr MicroKernel kMicroKernels[] = {
    {Precision::float32, Packing::plain, 3},
    {Precision::int16, Packing::plain, 3},
    {Precision::int8, Packing::plain, 3},
};

inline const char* default_variant() { return "plain"; }

inline IntVec dot_int16(IntVec total, IntVec a, IntVec b) {
  return (IntVec)_mm256_add_epi32((__m256i)total, _mm256_madd_epi16((__m256i)a, (__m256i)b));
}

// AVX2's own instruction for bytes saturates.
inline IntVec dot_int8(IntVec total, IntVec a, IntVec b) {
  return dot_int16(dot_int16(total, even_bytes(a), even_bytes(b)), odd_bytes(a), odd_bytes(b));
}

}  // namespace fastnn
