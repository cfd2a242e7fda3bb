#include "kernels/arithmetic.h"

#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {
namespace {

template <class Function>
void each_pair(Operand left, Operand right, int64_t count, float* out, Function function) {
  parallel_ranges(count, kGrain, [=](int64_t begin, int64_t end) {
    for_lanes(end - begin, [=](int64_t i, int n) {
      const auto read = [=](Operand x) { return x.is_scalar ? splat(*x.data) : load(x.data + begin + i, n); };
      store(out + begin + i, function(read(left), read(right)), n);
    });
  });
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

void leak(const float* x, const float* gate, float slope, int64_t count, float* out) {
  each_pair({x, false}, {gate, false}, count, out, [=](Vec a, Vec b) { return b > 0.0f ? a : slope * a; });
}

}  // namespace fastnn
