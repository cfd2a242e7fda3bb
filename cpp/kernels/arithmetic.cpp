#include "kernels/arithmetic.h"

#include <numeric>
#include <vector>

#include "runtime/output.h"
#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {
namespace {

Vec read(Operand x, int64_t at, int n) { return x.is_scalar ? splat(*x.data) : load(x.data + at, n); }

template <class Function>
void each_pair(Operand left, Operand right, int64_t count, float* out, Function function) {
  fill_lanes(out, count, [=](int64_t at, int n) { return function(read(left, at, n), read(right, at, n)); });
}

}  // namespace

void arithmetic(Operation operation, Operand left, Operand right, int64_t count, float* out) {
  switch (operation) {
    case Operation::add:
      return each_pair(left, right, count, out, [](Vec a, Vec b) { return a + b; });
    case Operation::subtract:
      return each_pair(left, right, count, out, [](Vec a, Vec b) { return a - b; });
    case Operation::multiply:
      return each_pair(left, right, count, out, [](Vec a, Vec b) { return a * b; });
    case Operation::divide:
      return each_pair(left, right, count, out, [](Vec a, Vec b) { return a / b; });
  }
}

double dot(Operand left, Operand right, int64_t count) {
  constexpr int64_t kSummedAsFloats = 32 * kLanes;  // a longer run would lose more than a pairwise sum does
  std::vector<double> parts(ceil_div(count, kGrain));
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    double total = 0;
    for (int64_t first = begin; first < end; first += kSummedAsFloats) {
      Vec totals{};
      for_lanes(std::min(kSummedAsFloats, end - first), [&](int64_t i, int n) {
        const Vec products = read(left, first + i, n) * read(right, first + i, n);
        totals += lane_numbers() < n ? products : Vec{};
      });
      total += sum(totals);
    }
    parts[begin / kGrain] = total;
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

void leak(const float* x, const float* gate, float slope, int64_t count, float* out) {
  each_pair({x, false}, {gate, false}, count, out, [=](Vec a, Vec b) { return b > 0.0f ? a : slope * a; });
}

}  // namespace fastnn
