#include "kernels/attention.h"

#include <algorithm>
#include <numeric>

#include "bindings/bind.h"
#include "bindings/dropout.h"

namespace fastnn {
namespace {

using Indices = Array<int32_t>;

// Checks the arguments that both directions share, and owns the indices that it derives from them.
struct Checked {
  std::vector<int32_t> queries, query_offsets;
  Attention problem;
  int64_t longest = 0;

  Checked(const Floats& qkv, const Indices& offsets, int64_t heads, const std::optional<Indices>& rows,
          const std::optional<Floats>& bias, const DropoutArgument& dropout) {
    require_shape(qkv, {kAny, kAny}, "qkv");
    const int64_t tokens = qkv.shape(0), width = qkv.shape(1) / 3, sequences = offsets.size() - 1;
    require(heads > 0 && heads <= width && qkv.shape(1) == width / heads * heads * 3,
            "the width of attention must divide by its heads");
    const int32_t* starts = checked_offsets(offsets, tokens);
    choose_queries(rows, tokens);
    for (int64_t s = 0; s <= sequences; ++s) {
      query_offsets.push_back(std::lower_bound(queries.begin(), queries.end(), starts[s]) - queries.begin());
      if (s > 0) longest = std::max<int64_t>(longest, starts[s] - starts[s - 1]);
    }
    const float* table = checked(bias, {heads, kAny}, "bias");
    const int64_t reach = bias ? bias->shape(1) / 2 : 0;
    require(!bias || (bias->shape(1) % 2 == 1 && reach + 1 >= longest),
            "bias must cover every distance, both ways");
    problem = {qkv.data(),
               width,
               heads,
               sequences,
               starts,
               queries.data(),
               query_offsets.data(),
               table,
               reach,
               checked_dropout(dropout, queries.size()),
               false};
  }

  void choose_queries(const std::optional<Indices>& rows, int64_t tokens) {
    if (!rows) {
      queries.resize(tokens);
      return std::iota(queries.begin(), queries.end(), 0);
    }
    require_shape(*rows, {kAny}, "rows");
    require_indices(*rows, tokens, "rows");
    queries.assign(rows->data(), rows->data() + rows->size());
    require(std::adjacent_find(queries.begin(), queries.end(), std::greater_equal<>()) == queries.end(),
            "rows must be strictly ascending");
  }

  double work() const { return 4 * product_work(problem.offsets[problem.sequences], problem.width, longest); }
  Shape output_shape() const { return {static_cast<py::ssize_t>(queries.size()), problem.width}; }
};

auto run_attention(const Floats& qkv, const Indices& offsets, int64_t heads,
                   const std::optional<Indices>& rows, const std::optional<Floats>& bias,
                   const DropoutArgument& dropout, bool keep, bool integers) {
  Checked call(qkv, offsets, heads, rows, bias, dropout);
  call.problem.integers = integers;
  require(!keep || call.problem.sequences == 1, "attention weights are kept for one sequence at a time");
  Floats out = new_array(call.output_shape());
  std::optional<Floats> weights;
  float* kept =
      keep ? weights.emplace(new_array({heads, out.shape(0), qkv.shape(0)})).mutable_data() : nullptr;
  without_gil(call.work(), [&, target = out.mutable_data()] { attention(call.problem, target, kept); });
  return std::pair(out, weights);
}

auto run_attention_backward(const Floats& dout, const Floats& qkv, const Indices& offsets, int64_t heads,
                            const std::optional<Indices>& rows, const std::optional<Floats>& bias,
                            const DropoutArgument& dropout) {
  const Checked call(qkv, offsets, heads, rows, bias, dropout);
  const float* upstream = checked(dout, call.output_shape(), "dout");
  Floats dqkv = new_array(shape_of(qkv));
  std::optional<Floats> dbias;
  float* by_sequence =
      bias ? dbias.emplace(new_array({call.problem.sequences, heads, bias->shape(1)})).mutable_data()
           : nullptr;
  without_gil(
      [&, target = dqkv.mutable_data()] { attention_backward(call.problem, upstream, target, by_sequence); });
  return py::make_tuple(dqkv, dbias ? dbias->attr("sum")(0) : py::object(py::none()));
}

}  // namespace

void bind_attention(py::module_& m) {
  m.def("attention", run_attention, "qkv"_a, "offsets"_a, "heads"_a, "rows"_a = py::none(),
        "bias"_a = py::none(), "dropout"_a = py::none(), "keep"_a = false, "integers"_a = false);
  m.def("attention_backward", run_attention_backward, "dout"_a, "qkv"_a, "offsets"_a, "heads"_a, "rows"_a,
        "bias"_a, "dropout"_a);
}

}  // namespace fastnn
