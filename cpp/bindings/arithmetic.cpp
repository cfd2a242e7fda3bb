#include "kernels/arithmetic.h"

#include "bindings/arrays.h"
#include "bindings/bind.h"

namespace fastnn {
namespace {

const std::map<std::string, Operation> kOperations{{"add", Operation::add},
                                                   {"subtract", Operation::subtract},
                                                   {"multiply", Operation::multiply},
                                                   {"divide", Operation::divide}};

Floats run_arithmetic(const std::string& operation, const Floats& left, const Floats& right) {
  const Shape shape = shape_of(left.ndim() ? left : right);
  const auto operand = [&](const Floats& x, const char* name) {
    return Operand{x.ndim() ? checked(x, shape, name) : x.data(), !x.ndim()};
  };
  const Operand a = operand(left, "left"), b = operand(right, "right");
  Floats y = new_array(shape);
  without_gil([&, kind = named(kOperations, operation, "operation"), count = y.size(),
               out = y.mutable_data()] { arithmetic(kind, a, b, count, out); });
  return y;
}

Floats run_leak(const Floats& x, const Floats& gate, float slope) {
  const Shape shape = shape_of(x);
  const float *values = x.data(), *gates = checked(gate, shape, "gate");
  Floats y = new_array(shape);
  without_gil([&, count = y.size(), out = y.mutable_data()] { leak(values, gates, slope, count, out); });
  return y;
}

}  // namespace

void bind_arithmetic(py::module_& m) {
  m.def("arithmetic", run_arithmetic, "operation"_a, "left"_a, "right"_a);
  m.def("leak", run_leak, "x"_a, "gate"_a, "slope"_a);
}

}  // namespace fastnn
