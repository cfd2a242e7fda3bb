#include "bindings/arrays.h"
#include "bindings/bind.h"
#include "kernels/token_table.h"
#include "kernels/vector_text.h"
#include "kernels/word2vec.h"

namespace fastnn {
namespace {

using Ids = Array<int32_t>;

Ids to_array(const std::vector<int32_t>& ids) { return Ids(ids.size(), ids.data()); }

// A table belongs to the one call that reads a corpus, so it needs no lock.
Ids scan(TokenTable& table, const py::bytes& text) {
  const auto view = static_cast<std::string_view>(text);
  std::vector<int32_t> ids;
  without_gil([&] { table.scan(view, ids); });
  return to_array(ids);
}

std::string_view token_text(PyObject* token) {
  if (!PyUnicode_Check(token)) {
    throw py::type_error(std::string("a token list holds a value of type ") + Py_TYPE(token)->tp_name +
                         "; tokens must be strings");
  }
  Py_ssize_t size;
  const char* text = PyUnicode_AsUTF8AndSize(token, &size);
  if (!text) throw py::error_already_set();
  return {text, static_cast<size_t>(size)};
}

Ids scan_sentences(TokenTable& table, const py::sequence& sentences) {
  std::vector<int32_t> ids;
  std::vector<std::string_view> tokens;
  for (const py::object sentence : sentences) {
    const py::list items(sentence);
    tokens.clear();
    PyObject* const* objects = PySequence_Fast_ITEMS(items.ptr());
    const size_t count = items.size();
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(objects[i]);
    for (size_t i = 0; i < count; ++i) {
      if (const std::string_view token = token_text(objects[i]); !token.empty()) tokens.push_back(token);
    }
    tokens.emplace_back();
    table.number(tokens.data(), tokens.size(), ids);
  }
  return to_array(ids);
}

py::list tokens_from(const TokenTable& table, size_t start) {
  py::list tokens;
  for (size_t id = start; id < static_cast<size_t>(table.size()); ++id)
    tokens.append(py::str(table.token(id)));
  return tokens;
}

Ids gather(const Ids& keys, const Ids& starts, const Ids& values) {
  for (const Ids& array : {keys, starts, values}) require_shape(array, {kAny}, "gather_runs: an argument");
  require(std::is_sorted(starts.data(), starts.data() + starts.size()), "gather_runs: starts must not fall");
  require_indices(keys, starts.size() - 1, "gather_runs: keys");
  require_indices(starts, values.size() + 1, "gather_runs: starts");
  std::vector<int32_t> out;
  gather_runs(keys.data(), keys.size(), starts.data(), values.data(), out);
  return to_array(out);
}

// Borrows an attribute's array. A converted copy would take the updates with it.
template <class Borrowed>
Borrowed field(const py::object& model, const char* name, const Shape& shape) {
  const py::object value = model.attr(name);
  require(Borrowed::check_(value), "train_words: an array is not contiguous, or has the wrong type");
  auto array = py::reinterpret_borrow<Borrowed>(value);
  require(array.flags() & kAligned, "train_words: an array is not aligned in memory");
  require_shape(array, shape, (std::string("train_words: ") + name).c_str());
  return array;
}

int setting(const py::object& model, const char* name, int lowest, int highest) {
  const py::object value = model.attr(name);
  // Clamps a number that is too large, and raises for one that is not whole.
  const py::ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (PyErr_Occurred()) throw py::error_already_set();
  if (number < lowest || number > highest) {
    throw py::value_error(std::string("train_words: ") + name + " must be from " + std::to_string(lowest) +
                          " to " + std::to_string(highest));
  }
  return number;
}

// For one word. A job counts those of all its words in 32 bits.
constexpr int kMostDecisions = 1 << 16;

void check_tree_depth(const WordTraining& model) {
  std::vector<int32_t> depths(model.words, 1);
  for (int64_t node = model.words - 1; node >= 0; --node) {
    if (const int32_t step = model.table[2 * node + 1]; step != kNoRow) depths[node] += depths[step / 2];
    require(depths[node] <= kMostDecisions, "train_words: the tree is too deep");
  }
}

void check_table(const WordTraining& model) {
  bool valid = true;
  for (int64_t row = 0; row < model.words; ++row) {
    const int32_t first = model.table[2 * row], second = model.table[2 * row + 1];
    if (model.negative) {
      valid &= second >= 0 && second < model.words;
    } else {  // parents have higher numbers, so every path ends
      valid &= first >= kNoRow && std::max(first, second) < 2 * model.words;
      valid &= second == kNoRow || second / 2 > row;
    }
  }
  require(valid, "train_words: the table is neither an alias table nor a tree of these words");
  if (!model.negative && model.words > kMostDecisions) check_tree_depth(model);
}

py::tuple train(const py::object& source, const Ids& rows, float first_rate, float last_rate, uint32_t seed,
                bool hogwild) {
  auto inputs = field<Written>(source, "inputs", {kAny, kAny});
  auto outputs = field<Written>(source, "outputs", shape_of(inputs));
  const py::ssize_t words = inputs.shape(0), width = inputs.shape(1);
  const auto keep = field<Array<uint32_t>>(source, "keep", {words});
  const auto table = field<Ids>(source, "table", {words, 2});
  require(words < 1 << 30, "train_words: there must be fewer than 2^30 words");
  require_finite({first_rate, last_rate}, "train_words: the learning rate must be finite");
  const WordTraining model{writable(inputs, "train_words: inputs", {keep, table, rows}),
                           writable(outputs, "train_words: outputs", {keep, table, rows, inputs}),
                           words,
                           width,
                           keep.data(),
                           table.data(),
                           setting(source, "negative", 0, kMostDecisions - 1),
                           setting(source, "window", 1, 1 << 30),
                           py::bool_(source.attr("cbow")),
                           setting(source, "group", 1, 1023),
                           setting(source, "frozen", 0, words)};
  require(width > 0 && width % kRowAlignment == 0, "train_words: rows must be padded to 16 floats");
  check_table(model);
  const int32_t* ids = checked(rows, {kAny}, "train_words: rows");
  const int64_t count = rows.size();
  bool known = true;
  for (int64_t i = 0; i < count; ++i)
    known &= static_cast<uint32_t>(ids[i]) + 1 <= static_cast<uint32_t>(words);
  require(known, "train_words: a row is not in the vocabulary");
  WordLoss loss;
  without_gil([&] { loss = train_words(model, ids, count, first_rate, last_rate, seed, hogwild); });
  return py::make_tuple(loss.sum, loss.predictions);
}

template <auto kParse>
py::tuple parse(const py::bytes& data, Written out) {
  require_shape(out, {kAny, kAny}, "out");
  require(out.shape(1) > 0, "a vector needs at least one number");
  const auto view = static_cast<std::string_view>(data);
  float* values = writable(out, "out");
  const int64_t rows = out.shape(0), width = out.shape(1);
  ParsedVectors parsed;
  without_gil([&] { parsed = kParse(view, values, rows, width); });
  return py::make_tuple(py::bytes(parsed.words), parsed.rows, parsed.bytes);
}

py::bytes format(const Floats& matrix) {
  const float* values = checked(matrix, {kAny, kAny}, "matrix");
  return format_rows(values, matrix.shape(0), matrix.shape(1));
}

}  // namespace

void bind_words(py::module_& m) {
  py::class_<TokenTable>(m, "TokenTable", py::module_local())
      .def("__len__", &TokenTable::size)
      .def("scan", scan, "text"_a)
      .def("scan_sentences", scan_sentences, "sentences"_a)
      .def("tokens", tokens_from, "start"_a);
  m.def("token_table", [] { return TokenTable(); });
  m.def("gather_runs", gather, "keys"_a, "starts"_a, "values"_a);
  m.def("train_words", train, "model"_a, "rows"_a, "first_rate"_a, "last_rate"_a, "seed"_a, "hogwild"_a);
  m.def("parse_text_vectors", parse<parse_text_vectors>, "data"_a, "out"_a.noconvert());
  m.def("parse_binary_vectors", parse<parse_binary_vectors>, "data"_a, "out"_a.noconvert());
  m.def("format_rows", format, "matrix"_a);
}

}  // namespace fastnn
