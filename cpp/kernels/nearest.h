#pragma once

#include "kernels/packing.h"

namespace fastnn {

// The cosine with a vector of zeros is 0. `euclidean` scores minus the distance.
enum class Metric { dot, cosine, euclidean };

// Each query's `count` best vectors, the best first. Equal scores keep their order, and NaN comes last.
// count is from 1 to vectors.count; indices and scores are (queries, count).
void nearest(const Lines& queries, const Lines& vectors, Metric metric, int64_t count, int64_t* indices,
             float* scores);

}  // namespace fastnn
