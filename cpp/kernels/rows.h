// Looking rows up, and the sum that is its gradient. Embeddings and pooling are made of these.
#pragma once

#include <cstdint>

namespace fastnn {

// `each` ids, at least one, for each of `count` rows.
struct RowIds {
  const int32_t* ids;
  int64_t count, each;
};

// out[i] is the sum, in order, of the table's rows at row i's ids, plus base[i]; base may be null.
void gather_rows(const float* table, RowIds rows, const float* base, int64_t width, float* out);

// out (targets, width): out[t] is the sum, in order, of the rows that have the id t.
void scatter_rows(const float* values, RowIds rows, int64_t width, int64_t targets, float* out);

// Rows [offsets[s], offsets[s + 1]) are run s.
struct Runs {
  const float* rows;
  const int32_t* offsets;
  int64_t count, width;
};

// out (runs, width): the column maxima of each run, which keep NaN. An empty run gives zeros.
void segment_max(const Runs& runs, float* out);

// Shares each gradient equally among the rows that hold the maximum.
void segment_max_backward(const float* dy, const Runs& runs, const float* maxima, float* dx);

void squared_norms(const float* rows, int64_t count, int64_t width, float* out);

}  // namespace fastnn
