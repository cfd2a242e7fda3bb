#pragma once

#include "bindings/arrays.h"
#include "kernels/epilogue.h"

namespace fastnn {

// Python's (rate, keys), or None.
using DropoutArgument = std::optional<std::pair<float, Array<uint32_t>>>;

inline Dropout checked_dropout(const DropoutArgument& dropout, py::ssize_t rows) {
  if (!dropout) return {};
  require(dropout->first >= 0 && dropout->first < 1, "a dropout rate must be at least 0 and below 1");
  return {dropout->first, checked(dropout->second, {rows}, "dropout keys")};
}

}  // namespace fastnn
