// Writing a kernel's result.
#pragma once

#include <cstdint>

#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {

// A matrix that is written once, from the start of each row. One too large to stay in the cache is written
// past it, which spares reading what the memory held before.
class Output {
 public:
  Output(float* data, int64_t rows, int64_t width)
      : data_(data),
        streamed_(rows * width >= kUncached && (rows == 1 || width % kLanes == 0) &&
                  reinterpret_cast<uintptr_t>(data) % sizeof(Vec) == 0) {}

  [[gnu::always_inline]] void put(int64_t at, Vec x, int n) const {
    streamed_&& n == kLanes ? stream(data_ + at, x) : store(data_ + at, x, n);
  }

 private:
  static constexpr int64_t kUncached = 8 << 20;  // floats; the next kernel wants a smaller result cached
  float* data_;
  bool streamed_;
};

// Writes value(first index, live lanes) over out[0, count), on all threads.
template <class Value>
void fill_lanes(float* out, int64_t count, Value value) {
  parallel_ranges(count, kGrain, [=](int64_t begin, int64_t end) {
    // Copies that no store can alias, and that so stay in registers.
    const Output result(out, 1, count);
    const Value own = value;
    for_lanes(end - begin, [&](int64_t i, int n) __attribute__((always_inline)) {
      result.put(begin + i, own(begin + i, n), n);
    });
  });
}

}  // namespace fastnn
