// Writing a kernel's result.
#pragma once

#include <cstdint>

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
  static constexpr int64_t kUncached = 8 << 20;  // floats; at half of this, the next kernel misses them
  float* data_;
  bool streamed_;
};

}  // namespace fastnn
