#include "kernels/linear.h"

#include "bindings/bind.h"
#include "bindings/dropout.h"
#include "bindings/packed.h"
#include "kernels/nearest.h"

namespace fastnn {
namespace {

const std::map<std::string, Precision> kPrecisions{
    {"float32", Precision::float32}, {"int16", Precision::int16}, {"int8", Precision::int8}};
const std::map<std::string, Activation> kActivations{{"identity", Activation::identity},
                                                     {"relu", Activation::relu},
                                                     {"gelu", Activation::gelu},
                                                     {"gelu_tanh", Activation::gelu_tanh},
                                                     {"quick_gelu", Activation::quick_gelu},
                                                     {"silu", Activation::silu},
                                                     {"tanh", Activation::tanh},
                                                     {"sigmoid", Activation::sigmoid}};

const std::map<std::string, Metric> kMetrics{{"dot", Metric::dot},
                                             {"cosine", Metric::cosine},
                                             {"euclidean", Metric::euclidean},
                                             {"manhattan", Metric::manhattan}};

using AnyLayout = py::array_t<float, kAligned>;

// A matrix or its transpose is read in place; any other layout is copied into `matrix` first.
Lines lines_of(AnyLayout& matrix) {
  require_shape(matrix, {kAny, kAny}, "a matrix");
  const py::ssize_t count = matrix.shape(0), depth = matrix.shape(1);
  if (!(matrix.flags() & py::array::c_style) && matrix.flags() & py::array::f_style)
    return {matrix.data(), count, depth, 1, count};
  matrix = Floats(matrix);
  return {matrix.data(), count, depth, depth, 1};
}

// The same for a stack, whose matrices are contiguous or transposed all alike.
Stack stack_of(AnyLayout& matrices) {
  const py::ssize_t count = matrices.shape(1), depth = matrices.shape(2);
  const auto is_contiguous = [](const py::array& array) { return array.flags() & py::array::c_style; };
  if (!is_contiguous(matrices) && is_contiguous(matrices.attr("mT")))
    return {{matrices.data(), count, depth, 1, count}, count * depth};
  matrices = Floats(matrices);
  return {{matrices.data(), count, depth, depth, 1}, count * depth};
}

Packed pack_matrix(AnyLayout matrix, const std::string& precision) {
  const Lines lines = lines_of(matrix);
  Panels panels(&micro_kernel(named(kPrecisions, precision, "precision")), lines.count, lines.depth);
  Floats memory = new_array({panels.floats()});
  panels.data = memory.mutable_data();
  without_gil([&] { pack_in_parallel(lines, panels, Side::right); });
  return {panels, memory};
}

Epilogue epilogue_of(const Shape& shape, const std::optional<Floats>& bias, const std::string& activation,
                     const DropoutArgument& dropout, const std::optional<Floats>& residual) {
  return {checked(bias, {shape[1]}, "bias"), named(kActivations, activation, "activation"),
          checked_dropout(dropout, shape[0]), checked(residual, shape, "residual")};
}

auto run_linear(AnyLayout x, const Packed& weights, const std::optional<Floats>& bias,
                const std::string& activation, const DropoutArgument& dropout,
                const std::optional<Floats>& residual, bool keep) {
  require_shape(x, {kAny, weights.panels().depth}, "the input of a linear layer");
  const Lines lines = lines_of(x);
  const Shape shape{lines.count, weights.panels().count};
  Epilogue epilogue = epilogue_of(shape, bias, activation, dropout, residual);
  Floats y = new_array(shape);
  std::optional<Floats> pre_activation;
  if (keep) epilogue.pre_activation = pre_activation.emplace(new_array(shape)).mutable_data();
  const double work = product_work(lines.count, lines.depth, shape[1]);
  without_gil(work, [&, out = y.mutable_data()] { linear(lines, weights.panels(), epilogue, out); });
  return std::pair(y, pre_activation);
}

Floats run_stacked_products(AnyLayout left, AnyLayout right) {
  require_shape(left, {kAny, kAny, kAny}, "the left stack");
  require_shape(right, {left.shape(0), kAny, left.shape(2)}, "the right stack");
  const Stack a = stack_of(left), b = stack_of(right);
  Floats y = new_array({left.shape(0), a.first.count, b.first.count});
  const double work = y.shape(0) * product_work(a.first.count, a.first.depth, b.first.count);
  without_gil(work, [&, count = y.size() ? y.shape(0) : 0, out = y.mutable_data()] {
    stacked_products(a, b, count, out);
  });
  return y;
}

Floats run_similarities(AnyLayout queries, AnyLayout vectors, const std::string& metric) {
  const Lines asked = lines_of(queries);
  require_shape(vectors, {kAny, asked.depth}, "the vectors");
  const Lines searched = lines_of(vectors);
  Floats scores = new_array({asked.count, searched.count});
  const Metric kind = named(kMetrics, metric, "metric");
  const double work = product_work(asked.count, asked.depth, searched.count);
  if (scores.size())
    without_gil(work, [&, out = scores.mutable_data()] { similarities(asked, searched, kind, out); });
  return scores;
}

auto run_nearest(AnyLayout queries, AnyLayout vectors, int64_t count, const std::string& metric) {
  const Lines asked = lines_of(queries);
  require_shape(vectors, {kAny, asked.depth}, "the vectors");
  const Lines searched = lines_of(vectors);
  require(count >= 1 && count <= searched.count, "count must be from 1 to the number of vectors");
  auto indices = new_array<int64_t>({asked.count, count});
  Floats scores = new_array({asked.count, count});
  const double work = product_work(asked.count, asked.depth, searched.count);
  without_gil(work, [&, kind = named(kMetrics, metric, "metric"), at = indices.mutable_data(),
                     out = scores.mutable_data()] { nearest(asked, searched, kind, count, at, out); });
  return std::pair(indices, scores);
}

Floats run_epilogue(const Floats& x, const std::string& activation, const DropoutArgument& dropout,
                    const std::optional<Floats>& residual) {
  const float* in = checked(x, {kAny, kAny}, "x");
  const Shape shape = shape_of(x);
  const Epilogue epilogue = epilogue_of(shape, std::nullopt, activation, dropout, residual);
  Floats y = new_array(shape);
  without_gil(y.size(),
              [&, out = y.mutable_data()] { apply_epilogue(in, epilogue, shape[0], shape[1], out); });
  return y;
}

auto run_epilogue_backward(const Floats& dy, const std::optional<Floats>& pre_activation,
                           const std::string& activation, const DropoutArgument& dropout) {
  const float* upstream = checked(dy, {kAny, kAny}, "dy");
  const Shape shape = shape_of(dy);
  const float* before = checked(pre_activation, shape, "pre_activation");
  const Epilogue e = epilogue_of(shape, std::nullopt, activation, dropout, std::nullopt);
  require(before || e.activation == Activation::identity, "an activation's gradient needs its input");
  const bool unchanged = e.activation == Activation::identity && !dropout;
  Floats dz = unchanged ? dy : new_array(shape), dbias = new_array({shape[1]});
  without_gil([&, delta = unchanged ? nullptr : dz.mutable_data(), sums = dbias.mutable_data()] {
    epilogue_backward(upstream, before, e.activation, e.dropout, shape[0], shape[1], delta, sums);
  });
  return std::pair(dz, dbias);
}

void force_variant(const std::string& name) {
  const std::vector<std::string> known = gemm_variants();
  require(std::count(known.begin(), known.end(), name), "this instruction set has no such variant of GEMM");
  use_gemm_variant(name);
}

}  // namespace

void bind_linear(py::module_& m) {
  py::class_<Packed>(m, "Packed", py::module_local())
      .def_property_readonly("variant",
                             [](const Packed& matrix) { return matrix.panels().kernel->variant(); });
  m.def("gemm_variants", gemm_variants);
  m.def("use_gemm_variant", force_variant);
  m.def("buffer", [](const Shape& shape) { return new_array(shape); }, "shape"_a);
  m.def("pack", pack_matrix, "matrix"_a, "precision"_a);
  m.def("linear", run_linear, "x"_a, "weights"_a, "bias"_a = py::none(), "activation"_a = "identity",
        "dropout"_a = py::none(), "residual"_a = py::none(), "keep"_a = false);
  m.def("stacked_products", run_stacked_products, "left"_a, "right"_a);
  m.def("similarities", run_similarities, "queries"_a, "vectors"_a, "metric"_a);
  m.def("nearest", run_nearest, "queries"_a, "vectors"_a, "count"_a, "metric"_a);
  m.def("epilogue", run_epilogue, "x"_a, "activation"_a = "identity", "dropout"_a = py::none(),
        "residual"_a = py::none());
  m.def("epilogue_backward", run_epilogue_backward, "dy"_a, "pre_activation"_a, "activation"_a, "dropout"_a);
}

}  // namespace fastnn
