#pragma once

#include "bindings/arrays.h"
#include "kernels/packing.h"

namespace fastnn {

// The right operand of a product, as Python holds it.
struct Packed {
  Strips strips;
  Floats memory;
};

}  // namespace fastnn
