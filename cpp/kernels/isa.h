// The micro-kernels of the instruction set that is being compiled. Each file in isa/ gives:
//   kTileRows          the rows of a tile, which divide a vector's lanes
//   kMicroKernels      at least one for each precision
//   default_variant()  the one that suits this processor
//   dot_int16          adds the products of each lane's two int16 to that lane of a total
//   dot_int8           the same for four bytes, signed as the packing says; it must not saturate
#pragma once

#if defined(__AVX512VNNI__)
#include "kernels/isa/avx512.h"
#elif defined(__AVX2__)
#include "kernels/isa/avx2.h"
#else
#include "kernels/isa/baseline.h"
#endif
