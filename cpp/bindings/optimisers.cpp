#include "kernels/optimisers.h"

#include "bindings/arrays.h"
#include "bindings/bind.h"

namespace fastnn {
namespace {

float* updated(Written& array, const char* name, const Floats& gradient,
               std::initializer_list<py::array> others = {}) {
  require_shape(array, shape_of(gradient), name);
  // Each element is read before it is written, so an array may be its own gradient.
  require(array.data() == gradient.data() || !overlap(array, gradient),
          "the gradient overlaps an array that it updates");
  return writable(array, name, others);
}

void run_adamw(Written values, Written mean, Written square, const Floats& gradient, float scale, float rate,
               float beta1, float beta2, float epsilon, float decay, int64_t step) {
  require(step >= 1, "steps count from 1");
  require(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1, "betas must be at least 0 and below 1");
  require_finite({rate, epsilon, decay}, "the learning rate, epsilon and weight decay must be finite");
  without_gil([=, v = updated(values, "the parameter", gradient),
               m = updated(mean, "mean", gradient, {values}),
               s = updated(square, "square", gradient, {values, mean}), g = gradient.data(),
               count = gradient.size()] {
    adamw(v, m, s, {g, scale}, count, {rate, beta1, beta2, epsilon, decay, step});
  });
}

void run_sgd(Written values, std::optional<Written> velocity, const Floats& gradient, float scale, float rate,
             float momentum) {
  require_finite({rate, momentum}, "the learning rate and momentum must be finite");
  without_gil([=, v = updated(values, "the parameter", gradient),
               m = velocity ? updated(*velocity, "velocity", gradient, {values}) : nullptr,
               g = gradient.data(),
               count = gradient.size()] { sgd(v, m, {g, scale}, count, rate, momentum); });
}

void run_adagrad(Written values, Written square, const Floats& gradient, float scale, float rate,
                 float epsilon) {
  require_finite({rate, epsilon}, "the learning rate and epsilon must be finite");
  without_gil([=, v = updated(values, "the parameter", gradient),
               s = updated(square, "square", gradient, {values}), g = gradient.data(),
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
