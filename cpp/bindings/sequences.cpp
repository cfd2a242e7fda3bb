// The kernels that ELMo adds: the LSTM and the convolution over characters.
#include "bindings/bind.h"
#include "bindings/packed.h"
#include "kernels/convolution.h"
#include "kernels/lstm.h"

namespace fastnn {
namespace {

using Ids = Array<int32_t>;

bool has_shape(const Panels& matrix, int64_t count, int64_t depth, bool transposed) {
  if (transposed) std::swap(count, depth);
  return matrix.count == count && matrix.depth == depth;
}

Lstm checked_lstm(const Written& gates, const Ids& sizes, const Packed& recurrent, const Packed* projection,
                  float cell_clip, float projection_clip, bool transposed) {
  require_shape(gates, {kAny, kAny}, "gates");
  require(cell_clip > 0 && projection_clip > 0, "a clip must be above 0");
  const int32_t* counts = checked(sizes, {kAny}, "sizes");
  int64_t rows = 0;
  for (py::ssize_t step = 0; step < sizes.size(); rows += counts[step++])
    require(counts[step] > 0 && (!step || counts[step] <= counts[step - 1]),
            "sizes must fall, and be above 0");
  const int64_t width = gates.shape(1) / 4;
  const int64_t outputs = transposed ? recurrent.panels().count : recurrent.panels().depth;
  require_shape(gates, {rows, 4 * width}, "gates");
  require(has_shape(recurrent.panels(), 4 * width, outputs, transposed) &&
              (projection ? has_shape(projection->panels(), outputs, width, transposed) : outputs == width),
          "the weights of an LSTM do not fit its gates");
  const Panels* projecting = projection ? &projection->panels() : nullptr;
  return {counts, sizes.size(), width, outputs, cell_clip, projection_clip, &recurrent.panels(), projecting};
}

py::tuple run_lstm(Written gates, const Ids& sizes, const Packed& recurrent, const Packed* projection,
                   float cell_clip, float projection_clip, bool keep) {
  const Lstm layer = checked_lstm(gates, sizes, recurrent, projection, cell_clip, projection_clip, false);
  const Shape kept{keep || !layer.steps ? gates.shape(0) : layer.sizes[0], layer.cell_size};
  Floats out = new_array({gates.shape(0), layer.output_size}), cells = new_array(kept);
  Floats gated = projection ? new_array(kept) : out;
  const double work =
      layer.steps * product_work(layer.steps ? layer.sizes[0] : 0, layer.output_size, 5 * layer.cell_size);
  without_gil(work, [&, z = writable(gates, "gates", {sizes}), c = cells.mutable_data(),
                     m = gated.mutable_data(), y = out.mutable_data()] { lstm(layer, keep, z, c, m, y); });
  if (keep) return py::make_tuple(out, cells, gated);
  return py::make_tuple(out, py::none(), py::none());
}

Floats run_lstm_backward(const Floats& dy, Written gates, const Floats& cells, const Floats& out,
                         const Ids& sizes, const Packed& recurrent, const Packed* projection, float cell_clip,
                         float projection_clip) {
  const Lstm layer = checked_lstm(gates, sizes, recurrent, projection, cell_clip, projection_clip, true);
  const Shape shape{gates.shape(0), layer.output_size};
  const float *upstream = checked(dy, shape, "dy"), *y = checked(out, shape, "out");
  const float* c = checked(cells, {shape[0], layer.cell_size}, "cells");
  Floats dout = new_array(shape);
  without_gil([&, z = writable(gates, "gates", {dy, cells, out, sizes}), total = dout.mutable_data()] {
    std::copy_n(upstream, shape[0] * shape[1], total);
    lstm_backward(layer, c, y, z, total);
  });
  return dout;
}

Convolution checked_convolution(const Ids& characters, const Floats& table, int64_t filters, int64_t size) {
  const int32_t* ids = checked(characters, {kAny, kAny}, "characters");
  const float* entries = checked(table, {kAny, kAny}, "table");
  require_indices(characters, table.shape(0), "characters");
  const int64_t length = characters.shape(1), depth = table.shape(1);
  require(depth > 0 && size > 0 && size % depth == 0 && size / depth <= length,
          "a filter must cover from one character to a whole word");
  return {ids, entries, characters.shape(0), length, table.shape(0), depth, filters, size / depth};
}

auto run_convolve(const Ids& characters, const Floats& table, const Packed& weights, const Floats& bias) {
  const Convolution c =
      checked_convolution(characters, table, weights.panels().count, weights.panels().depth);
  const float* biases = checked(bias, {c.filters}, "bias");
  Floats y = new_array({c.words, c.filters});
  Ids winners = new_array<int32_t>({c.words, c.filters});
  const double work = product_work(characters.size(), weights.panels().depth, c.filters);
  without_gil(work, [&, out = y.mutable_data(), places = winners.mutable_data()] {
    convolve(c, weights.panels(), biases, out, places);
  });
  return std::pair(y, winners);
}

auto run_convolve_backward(const Floats& dy, const Ids& characters, const Floats& table,
                           const Floats& weights, const Ids& winners) {
  const float* filters = checked(weights, {kAny, kAny}, "weights");
  const Convolution c = checked_convolution(characters, table, weights.shape(0), weights.shape(1));
  const float* upstream = checked(dy, {c.words, c.filters}, "dy");
  const int32_t* places = checked(winners, {c.words, c.filters}, "winners");
  require_indices(winners, c.length - c.width + 1, "winners");
  Floats dtable = new_array(shape_of(table)), dweights = new_array(shape_of(weights));
  without_gil([&, entries = dtable.mutable_data(), sums = dweights.mutable_data()] {
    convolve_backward(c, filters, places, upstream, entries, sums);
  });
  return std::pair(dtable, dweights);
}

}  // namespace

void bind_sequences(py::module_& m) {
  m.def("lstm", run_lstm, "gates"_a.noconvert(), "sizes"_a, "recurrent"_a, "projection"_a, "cell_clip"_a,
        "projection_clip"_a, "keep"_a);
  m.def("lstm_backward", run_lstm_backward, "dy"_a, "gates"_a.noconvert(), "cells"_a, "out"_a, "sizes"_a,
        "recurrent"_a, "projection"_a, "cell_clip"_a, "projection_clip"_a);
  m.def("convolve", run_convolve, "characters"_a, "table"_a, "weights"_a, "bias"_a);
  m.def("convolve_backward", run_convolve_backward, "dy"_a, "characters"_a, "table"_a, "weights"_a,
        "winners"_a);
}

}  // namespace fastnn
