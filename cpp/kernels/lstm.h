// An LSTM layer through time. Rows are in order of steps: first the first token of every sequence, then
// the second of those that have one, with the longest sequence leading each step.
#pragma once

#include "kernels/packing.h"

namespace fastnn {

struct Lstm {
  const int32_t* sizes;  // the rows of each step, never rising
  int64_t steps, cell_size, output_size;
  float cell_clip, projection_clip;  // infinity for none
  // Packed for the forward pass, or transposed for the backward one. `projection` may be null.
  const Panels *recurrent, *projection;
};

// gates: (rows, 4 * cell_size), in blocks of input, forget, candidate and output; it arrives holding the
// input's share of their sums. With `keep` it leaves holding their values, and `cells` and `gated` (the
// projection's input; null without one) have a row for each token. Otherwise they need only one step's.
void lstm(const Lstm& layer, bool keep, float* gates, float* cells, float* gated, float* out);

// Turns `gates` into the gradient of their sums, and `dout` into that of the output before its clipping,
// with the later steps' share.
void lstm_backward(const Lstm& layer, const float* cells, const float* out, float* gates, float* dout);

}  // namespace fastnn
