// AVX-512 with VNNI.
#pragma once

#include "kernels/micro_kernel.h"
#include "runtime/vec.h"

namespace fastnn {

// 8 x 3 sums take 24 of the 32 registers. Winograd's form needs more for its operands.
constexpr int kTileRows = 8;
inline constexpr MicroKernel kMicroKernels[] = {
    {Precision::float32, Packing::plain, 3},
    {Precision::int16, Packing::plain, 3},
    {Precision::int16, Packing::winograd, 2},
    {Precision::int8, Packing::unsigned_left, 3},
};

// AMD's processors have adders to spare beside their integer multipliers.
inline const char* default_variant() { return __builtin_cpu_is("amd") ? "winograd" : "plain"; }

inline IntVec dot_int16(IntVec total, IntVec a, IntVec b) {
  return (IntVec)_mm512_dpwssd_epi32((__m512i)total, (__m512i)a, (__m512i)b);
}

inline IntVec dot_int8(IntVec total, IntVec a, IntVec b) {
  return (IntVec)_mm512_dpbusd_epi32((__m512i)total, (__m512i)a, (__m512i)b);
}

}  // namespace fastnn
