#pragma once

#include "bindings/arrays.h"
#include "kernels/packing.h"

namespace fastnn {

// The right operand of a product, as Python holds it.
class Packed {
 public:
  Packed(const Strips& strips, Floats memory) : strips_(strips), memory_(std::move(memory)) {}

  // pybind11 would let through another module's, whose strips have another number of lanes.
  const Strips& strips() const {
    if (module_ != &this_module) throw py::type_error("the weights were packed for another instruction set");
    return strips_;
  }

 private:
  static inline char this_module;
  const char* module_ = &this_module;
  Strips strips_;
  Floats memory_;
};

}  // namespace fastnn
