// The most multiply-adds that one core can issue: independent sums, with every operand in a register.
#include <immintrin.h>

#ifdef __AVX512VNNI__
using Ints = __m512i;
static Ints float32(Ints sum, Ints a, Ints b) { return (Ints)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)sum); }
static Ints int16(Ints sum, Ints a, Ints b) { return _mm512_dpwssd_epi32(sum, a, b); }
static Ints int8(Ints sum, Ints a, Ints b) { return _mm512_dpbusd_epi32(sum, a, b); }
#else
using Ints = __m256i;
static Ints float32(Ints sum, Ints a, Ints b) { return (Ints)_mm256_fmadd_ps((__m256)a, (__m256)b, (__m256)sum); }
static Ints int16(Ints sum, Ints a, Ints b) { return _mm256_add_epi32(sum, _mm256_madd_epi16(a, b)); }
#endif

// Returns the number of 32-bit lanes that went through the instruction.
template <Ints (*kStep)(Ints, Ints, Ints)>
static long run(long rounds) {
  constexpr int kSums = 12;
  Ints sums[kSums] = {}, a = {}, b = {};
  for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Ints& sum : sums) {
      asm volatile("" : "+v"(a), "+v"(b));  // or the compiler would multiply them once
      sum = kStep(sum, a, b);
      asm volatile("" : "+v"(sum));
    }
  }
  return rounds * kSums * sizeof(Ints) / 4;
}

extern "C" long float32_products(long rounds) { return run<float32>(rounds); }
extern "C" long int16_products(long rounds) { return 2 * run<int16>(rounds); }
#ifdef __AVX512VNNI__
extern "C" long int8_products(long rounds) { return 4 * run<int8>(rounds); }
#endif
