// The kernels that treat a matrix one row at a time.
#include "kernels/rows.h"

#include "bindings/arrays.h"
#include "bindings/bind.h"
#include "kernels/layer_norm.h"
#include "kernels/softmax.h"

namespace fastnn {
namespace {

struct Matrix {
  const float* data;
  py::ssize_t rows, width;

  Matrix(const Floats& array, const char* name)
      : data(checked(array, {kAny, kAny}, name)), rows(array.shape(0)), width(array.shape(1)) {}
};

auto run_layer_norm(const Floats& x, const Floats& gain, const Floats& bias, float epsilon) {
  const Matrix in(x, "the input of a layer norm");
  require(epsilon >= 0 && std::isfinite(epsilon), "a layer norm's epsilon must be finite and at least 0");
  const float *gains = checked(gain, {in.width}, "gain"), *biases = checked(bias, {in.width}, "bias");
  Floats y = new_array({in.rows, in.width}), statistics = new_array({in.rows, 2});
  without_gil(y.size(), [&, out = y.mutable_data(), kept = statistics.mutable_data()] {
    layer_norm(in.data, gains, biases, epsilon, in.rows, in.width, out, kept);
  });
  return std::pair(y, statistics);
}

auto run_layer_norm_backward(const Floats& dy, const Floats& x, const Floats& gain,
                             const Floats& statistics) {
  const Matrix in(x, "x");
  const float *upstream = checked(dy, shape_of(x), "dy"), *gains = checked(gain, {in.width}, "gain");
  const float* kept = checked(statistics, {in.rows, 2}, "statistics");
  Floats dx = new_array(shape_of(x)), dparameters = new_array({2, in.width});
  without_gil([&, out = dx.mutable_data(), sums = dparameters.mutable_data()] {
    layer_norm_backward(upstream, in.data, gains, kept, in.rows, in.width, out, sums);
  });
  return py::make_tuple(dx, dparameters[py::int_(0)], dparameters[py::int_(1)]);
}

RowIds row_ids(const Array<int32_t>& ids, py::ssize_t count, int64_t limit) {
  const bool several = ids.ndim() == 2;
  const int32_t* data = checked(ids, several ? Shape{count, kAny} : Shape{count}, "ids");
  require(!several || ids.shape(1) > 0, "each row needs an id");
  require_indices(ids, limit, "ids");
  return {data, ids.shape(0), several ? ids.shape(1) : 1};
}

Floats run_gather_rows(const Floats& table, const Array<int32_t>& ids, const std::optional<Floats>& base) {
  const Matrix in(table, "table");
  const RowIds indices = row_ids(ids, kAny, in.rows);
  const Shape shape{indices.count, in.width};
  const float* added = checked(base, shape, "base");
  Floats rows = new_array(shape);
  without_gil(ids.size() * in.width,
              [&, out = rows.mutable_data()] { gather_rows(in.data, indices, added, in.width, out); });
  return rows;
}

Floats run_scatter_rows(const Floats& rows, const Array<int32_t>& ids, py::ssize_t count) {
  const Matrix in(rows, "rows");
  const RowIds indices = row_ids(ids, in.rows, count);
  Floats table = new_array({count, in.width});
  without_gil(rows.size() + table.size(),
              [&, out = table.mutable_data()] { scatter_rows(in.data, indices, in.width, count, out); });
  return table;
}

Runs runs_of(const Floats& rows, const Array<int32_t>& offsets) {
  const Matrix in(rows, "rows");
  return {in.data, checked_offsets(offsets, in.rows), offsets.size() - 1, in.width};
}

Floats run_segment_max(const Floats& rows, const Array<int32_t>& offsets) {
  const Runs runs = runs_of(rows, offsets);
  Floats maxima = new_array({runs.count, runs.width});
  without_gil(rows.size(), [&, out = maxima.mutable_data()] { segment_max(runs, out); });
  return maxima;
}

Floats run_segment_max_backward(const Floats& dy, const Floats& rows, const Array<int32_t>& offsets,
                                const Floats& maxima) {
  const Runs runs = runs_of(rows, offsets);
  const Shape shape{runs.count, runs.width};
  const float *upstream = checked(dy, shape, "dy"), *peaks = checked(maxima, shape, "maxima");
  Floats dx = new_array(shape_of(rows));
  without_gil([&, out = dx.mutable_data()] { segment_max_backward(upstream, runs, peaks, out); });
  return dx;
}

Floats run_squared_norms(const Floats& rows) {
  const Matrix in(rows, "rows");
  Floats norms = new_array({in.rows});
  without_gil(rows.size(),
              [&, out = norms.mutable_data()] { squared_norms(in.data, in.rows, in.width, out); });
  return norms;
}

auto run_softmax(const Floats& x) {
  const Matrix in(x, "the input of a softmax");
  require(in.width > 0, "a softmax needs at least one column");
  Floats probabilities = new_array(shape_of(x)), log_totals = new_array({in.rows});
  without_gil(x.size(), [&, out = probabilities.mutable_data(), totals = log_totals.mutable_data()] {
    softmax(in.data, in.rows, in.width, out, totals);
  });
  return std::pair(probabilities, log_totals);
}

}  // namespace

void bind_rows(py::module_& m) {
  m.def("layer_norm", run_layer_norm, "x"_a, "gain"_a, "bias"_a, "epsilon"_a);
  m.def("layer_norm_backward", run_layer_norm_backward, "dy"_a, "x"_a, "gain"_a, "statistics"_a);
  m.def("gather_rows", run_gather_rows, "table"_a, "ids"_a, "base"_a = py::none());
  m.def("scatter_rows", run_scatter_rows, "rows"_a, "ids"_a, "count"_a);
  m.def("segment_max", run_segment_max, "rows"_a, "offsets"_a);
  m.def("segment_max_backward", run_segment_max_backward, "dy"_a, "rows"_a, "offsets"_a, "maxima"_a);
  m.def("squared_norms", run_squared_norms, "rows"_a);
  m.def("softmax", run_softmax, "x"_a);
}

}  // namespace fastnn
