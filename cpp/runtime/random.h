// Counter-based random numbers: a draw depends on its key alone, never on the order of the work.
#pragma once

#include <cstdint>

namespace fastnn {

// A bijective hash with good avalanche, for uint32_t or a vector of them.
template <class Word>
inline Word mix32(Word x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

}  // namespace fastnn
