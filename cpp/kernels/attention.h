// Multi-head attention over sequences laid end to end. A token sees its own sequence and no other.
#pragma once

#include <cstdint>

#include "kernels/epilogue.h"

namespace fastnn {

struct Attention {
  const float* qkv;  // (tokens, 3 * width): queries, keys and values side by side
  int64_t width, heads, sequences;
  const int32_t* offsets;        // (sequences + 1): where each sequence's tokens start
  const int32_t* queries;        // the tokens to compute, ascending
  const int32_t* query_offsets;  // (sequences + 1): where each sequence's queries start
  const float* bias;             // (heads, 2 * reach + 1), by query position - key position + reach; or null
  int64_t reach;
  Dropout dropout;  // on the weights; a key for each query
  bool integers;    // whether the forward pass may multiply in int16
};

// out: (queries, width). weights: null, or (heads, queries, tokens) for a single sequence.
void attention(const Attention& problem, float* out, float* weights);

// dbias: (sequences, heads, 2 * reach + 1), or null.
void attention_backward(const Attention& problem, const float* dout, float* dqkv, float* dbias);

}  // namespace fastnn
