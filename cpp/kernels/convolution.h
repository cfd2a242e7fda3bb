// Filters that slide over the characters of each word, and keep their largest response.
#pragma once

#include "kernels/packing.h"

namespace fastnn {

struct Convolution {
  const int32_t* characters;  // (words, length)
  const float* table;         // (alphabet, depth)
  int64_t words, length, alphabet, depth;
  int64_t filters, width;  // a filter has width * depth weights
};

// out: (words, filters). winners: where each largest response first occurs.
void convolve(const Convolution& c, const Panels& weights, const float* bias, float* out, int32_t* winners);

void convolve_backward(const Convolution& c, const float* weights, const int32_t* winners, const float* dy,
                       float* dtable, float* dweights);

}  // namespace fastnn
