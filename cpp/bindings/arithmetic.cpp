#include "kernels/arithmetic.h"

#include "bindings/arrays.h"
#include "bindings/bind.h"

namespace fastnn {
namespace {

const std::map<std::string, Operation> kOperations{{"add", Operation::add},
                                                   {"subtract", Operation::subtract},
                                                   {"multiply", Operation::multiply},
                                                   {"divide", Operation::divide}};

struct Operands {
  Shape shape;
  int64_t count;
  Operand left, right;

  Operands(const Floats& a, const Floats& b)
      : shape(shape_of(a.ndim() ? a : b)),
        count((a.ndim() ? a : b).size()),
        left{a.data(), !a.ndim()},
        right{b.ndim() ? checked(b, shape, "right") : b.data(), !b.ndim()} {}
};

Floats run_arithmetic(const std::string& operation, const Floats& left, const Floats& right) {
  const Operands in(left, right);
  Floats y = new_array(in.shape);
  without_gil(in.count, [&, kind = named(kOperations, operation, "operation"), out = y.mutable_data()] {
    arithmetic(kind, in.left, in.right, in.count, out);
  });
  return y;
}

double run_dot(const Floats& left, const Floats& right) {
  const Operands in(left, right);
  double total;
  without_gil(in.count, [&] { total = dot(in.left, in.right, in.count); });
  return total;
}

Floats run_leak(const Floats& x, const Floats& gate, float slope) {
  const Shape shape = shape_of(x);
  const float *values = x.data(), *gates = checked(gate, shape, "gate");
  Floats y = new_array(shape);
  without_gil(y.size(),
              [&, count = y.size(), out = y.mutable_data()] { leak(values, gates, slope, count, out); });
  return y;
}

}  // namespace

void bind_arithmetic(py::module_& m) {
  m.def("arithmetic", run_arithmetic, "operation"_a, "left"_a, "right"_a);
  m.def("dot", run_dot, "left"_a, "right"_a);
  m.def("leak", run_leak, "x"_a, "gate"_a, "slope"_a);
}

}  // namespace fastnn
