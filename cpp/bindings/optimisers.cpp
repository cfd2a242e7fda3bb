#include "kernels/optimisers.h"

#include "bindings/arrays.h"
#include "bindings/bind.h"

namespace fastnn {
namespace {

// Python's `Update`. What is written stays an object, so that no conversion can make a copy of it.
using GivenUpdate = std::tuple<py::object, std::vector<py::object>, Floats, std::optional<Array<int32_t>>>;

Written unconverted(const py::object& array) {
  if (!py::isinstance<Written>(array)) throw py::type_error("only a contiguous float32 array can be updated");
  return py::reinterpret_borrow<Written>(array);
}

Update checked_update(const GivenUpdate& given, size_t slots) {
  const auto& [parameter, state, gradient, rows] = given;
  require(state.size() == slots, "the arrays of state do not fit this optimiser");
  Written values = unconverted(parameter);
  Update update{};
  Shape shape = shape_of(values);
  if (rows) {
    require_shape(values, {kAny, kAny}, "a parameter with a sparse gradient");
    update.rows = checked(*rows, {kAny}, "rows");
    require_indices(*rows, shape[0], "rows");
    const int32_t* end = update.rows + rows->size();
    require(std::adjacent_find(update.rows, end, std::greater_equal<>()) == end, "rows must ascend");
    update.row_count = shape[0] = rows->size();
    update.width = shape[1];
  }
  update.gradient = checked(gradient, shape, "the gradient");
  update.count = values.size();
  update.is_matrix = values.ndim() > 1;

  std::vector<Written> written{values};
  for (const py::object& slot : state) written.push_back(unconverted(slot));
  for (size_t i = 0; i < written.size(); ++i) {
    Written& array = written[i];
    require_shape(array, shape_of(values), "the state");
    // Each element is read before it is written, so an array may be its own dense gradient.
    bool shared = overlap(array, gradient) && (rows || array.data() != gradient.data());
    for (size_t earlier = 0; earlier < i; ++earlier) shared |= overlap(array, written[earlier]);
    require(!shared, "an array that is updated shares memory with another argument");
    (i ? update.state[i - 1] : update.values) = writable(array, i ? "the state" : "the parameter");
  }
  return update;
}

std::vector<Update> checked_updates(const std::vector<GivenUpdate>& given, size_t slots) {
  std::vector<Update> updates;
  for (const GivenUpdate& one : given) updates.push_back(checked_update(one, slots));
  return updates;
}

void run_adamw(const std::vector<GivenUpdate>& given, float scale, float rate, float beta1, float beta2,
               float epsilon, float decay, int64_t step) {
  require(step >= 1, "steps count from 1");
  require(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1, "betas must be at least 0 and below 1");
  require_finite({rate, epsilon, decay}, "the learning rate, epsilon and weight decay must be finite");
  const std::vector<Update> updates = checked_updates(given, 2);
  without_gil([&] { adamw(updates, scale, {rate, beta1, beta2, epsilon, decay, step}); });
}

void run_sgd(const std::vector<GivenUpdate>& given, float scale, float rate, float momentum) {
  require_finite({rate, momentum}, "the learning rate and momentum must be finite");
  const std::vector<Update> updates = checked_updates(given, momentum != 0);
  without_gil([&] { sgd(updates, scale, rate, momentum); });
}

void run_adagrad(const std::vector<GivenUpdate>& given, float scale, float rate, float epsilon) {
  require_finite({rate, epsilon}, "the learning rate and epsilon must be finite");
  const std::vector<Update> updates = checked_updates(given, 1);
  without_gil([&] { adagrad(updates, scale, rate, epsilon); });
}

double run_sum_of_squares(const std::vector<Floats>& arrays) {
  std::vector<Span> spans;
  for (const Floats& array : arrays) spans.push_back({array.data(), array.size()});
  double total = 0;
  without_gil([&] { total = sum_of_squares(spans); });
  return total;
}

}  // namespace

void bind_optimisers(py::module_& m) {
  m.def("adamw", run_adamw, "updates"_a, "scale"_a, "rate"_a, "beta1"_a, "beta2"_a, "epsilon"_a, "decay"_a,
        "step"_a);
  m.def("sgd", run_sgd, "updates"_a, "scale"_a, "rate"_a, "momentum"_a);
  m.def("adagrad", run_adagrad, "updates"_a, "scale"_a, "rate"_a, "epsilon"_a);
  m.def("sum_of_squares", run_sum_of_squares, "arrays"_a);
}

}  // namespace fastnn
