#pragma once

#include "bindings/arrays.h"
#include "kernels/packing.h"

namespace fastnn {

// The right operand of a product, as Python holds it.
class Packed {
 public:
  Packed(const Panels& panels, Floats memory) : panels_(panels), memory_(std::move(memory)) {}

  // pybind11 would let through another module's, whose panels have another number of lanes.
  const Panels& panels() const {
    if (module_ != &this_module) throw py::type_error("the weights were packed for another instruction set");
    return panels_;
  }

 private:
  static inline char this_module;
  const char* module_ = &this_module;
  Panels panels_;
  Floats memory_;
};

}  // namespace fastnn
