#include "kernels/optimisers.h"

#include "bindings/arrays.h"
#include "bindings/bind.h"

namespace fastnn {
namespace {

float* updated(Floats& array, const Floats& gradient, const char* name) {
  require_shape(array, shape_of(gradient), name);
  return array.mutable_data();
}

void run_adamw(Floats values, Floats mean, Floats square, const Floats& gradient, float scale, float rate,
               float beta1, float beta2, float epsilon, float decay, int64_t step) {
  require(step >= 1, "steps count from 1");
  without_gil([=, v = updated(values, gradient, "the parameter"), m = updated(mean, gradient, "mean"),
               s = updated(square, gradient, "square"), g = gradient.data(), count = gradient.size()] {
    adamw(v, m, s, {g, scale}, count, {rate, beta1, beta2, epsilon, decay, step});
  });
}

void run_sgd(Floats values, std::optional<Floats> velocity, const Floats& gradient, float scale, float rate,
             float momentum) {
  without_gil([=, v = updated(values, gradient, "the parameter"),
               m = velocity ? updated(*velocity, gradient, "velocity") : nullptr, g = gradient.data(),
               count = gradient.size()] { sgd(v, m, {g, scale}, count, rate, momentum); });
}

void run_adagrad(Floats values, Floats square, const Floats& gradient, float scale, float rate,
                 float epsilon) {
  without_gil([=, v = updated(values, gradient, "the parameter"), s = updated(square, gradient, "square"),
               g = gradient.data(),
               count = gradient.size()] { adagrad(v, s, {g, scale}, count, rate, epsilon); });
}

}  // namespace

void bind_optimisers(py::module_& m) {
  m.def("adamw", run_adamw, "values"_a.noconvert(), "mean"_a.noconvert(), "square"_a.noconvert(),
        "gradient"_a, "scale"_a, "rate"_a, "beta1"_a, "beta2"_a, "epsilon"_a, "decay"_a, "step"_a);
  m.def("sgd", run_sgd, "values"_a.noconvert(), "velocity"_a.noconvert(), "gradient"_a, "scale"_a, "rate"_a,
        "momentum"_a);
  m.def("adagrad", run_adagrad, "values"_a.noconvert(), "square"_a.noconvert(), "gradient"_a, "scale"_a,
        "rate"_a, "epsilon"_a);
}

}  // namespace fastnn
