#pragma once

#include "kernels/packing.h"

namespace fastnn {

// The cosine with a vector of zeros is 0. The last two score minus the distance.
enum class Metric { dot, cosine, euclidean, manhattan };

// Every query's score with every vector, as (queries, vectors).
void similarities(const Lines& queries, const Lines& vectors, Metric metric, float* scores);

// Each query's `count` best vectors, the best first. Equal scores keep their order, and NaN comes last.
// count is from 1 to vectors.count; indices and scores are (queries, count).
void nearest(const Lines& queries, const Lines& vectors, Metric metric, int64_t count, int64_t* indices,
             float* scores);

}  // namespace fastnn
