// What follows a product, element by element: bias, activation, dropout and residual, in that order.
#pragma once

#include <cstdint>

namespace fastnn {

enum class Activation { identity, relu, gelu, gelu_tanh, quick_gelu, silu, tanh, sigmoid };

// Whether an element is dropped depends only on the key of its row and on its column.
struct Dropout {
  float rate = 0;
  const uint32_t* keys = nullptr;  // one a row; null for no dropout
};

// Arrays are (rows, width) or (width), and each may be null.
struct Epilogue {
  const float* bias = nullptr;
  Activation activation = Activation::identity;
  Dropout dropout;
  const float* residual = nullptr;
  float* pre_activation = nullptr;
};

// The epilogue alone, on a matrix that is already there.
void apply_epilogue(const float* x, const Epilogue& epilogue, int64_t rows, int64_t width, float* out);

// dz: the gradient before the activation, or null when that equals dy. dbias: its column sums.
void epilogue_backward(const float* dy, const float* pre_activation, Activation activation, Dropout dropout,
                       int64_t rows, int64_t width, float* dz, float* dbias);

}  // namespace fastnn
