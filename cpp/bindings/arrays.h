// The checks that stand between Python's arrays and the kernels' pointers.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bindings/gil.h"
#include "runtime/memory.h"

namespace fastnn {

namespace py = pybind11;
using namespace pybind11::literals;

constexpr int kAligned = py::detail::npy_api::NPY_ARRAY_ALIGNED_;

// A contiguous, aligned array of exactly this type. Other layouts are copied.
template <class T>
using Array = py::array_t<T, py::array::c_style | kAligned>;
using Floats = Array<float>;
// An argument that a kernel writes. Bind it with noconvert(), or the write would land in a converted copy.
using Written = py::array_t<float, py::array::c_style>;
using Shape = std::vector<py::ssize_t>;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline void require_finite(std::initializer_list<float> numbers, const char* message) {
  for (float number : numbers) require(std::isfinite(number), message);
}

template <class Enum>
Enum named(const std::map<std::string, Enum>& choices, const std::string& name, const char* what) {
  const auto found = choices.find(name);
  if (found == choices.end()) throw py::value_error(std::string("unknown ") + what + ": " + name);
  return found->second;
}

inline Shape shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

constexpr py::ssize_t kAny = -1;

inline void require_shape(const py::array& array, const Shape& shape, const char* name) {
  // Even an empty array could otherwise overflow the kernels' arithmetic, or keep them counting for days.
  for (py::ssize_t i = 0; i < array.ndim(); ++i)
    require(array.shape(i) <= INT32_MAX, "an array's axis must be shorter than 2^31");
  bool fits = static_cast<size_t>(array.ndim()) == shape.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) fits = shape[i] == kAny || shape[i] == array.shape(i);
  if (fits) return;
  std::string wanted;
  for (py::ssize_t size : shape)
    wanted += (wanted.empty() ? "" : ", ") + (size == kAny ? "any" : std::to_string(size));
  throw py::value_error(std::string(name) + " has shape " + std::string(py::str(array.attr("shape"))) +
                        ", but (" + wanted + ") is needed");
}

// The data of an array that must have this shape; null for None.
template <class T>
const T* checked(const Array<T>& array, const Shape& shape, const char* name) {
  require_shape(array, shape, name);
  return array.data();
}

template <class T>
const T* checked(const std::optional<Array<T>>& array, const Shape& shape, const char* name) {
  return array ? checked(*array, shape, name) : nullptr;
}

// Of two contiguous arrays.
inline bool overlap(const py::array& a, const py::array& b) {
  const auto start = [](const py::array& array) { return reinterpret_cast<uintptr_t>(array.data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.nbytes(), start(b) + b.nbytes());
}

// The data of an array that a kernel writes while it uses the others.
inline float* writable(Written& array, const char* name, std::initializer_list<py::array> others = {}) {
  const auto refuse = [=](const char* reason) { throw py::value_error(std::string(name) + reason); };
  if (!array.writeable()) refuse(" is read-only");
  if (!(array.flags() & kAligned)) refuse(" is not aligned in memory");
  for (const py::array& other : others) {
    if (overlap(array, other)) refuse(" shares memory with another argument");
  }
  return array.mutable_data();
}

template <class T>
void require_indices(const Array<T>& indices, int64_t limit, const char* name) {
  const T* data = indices.data();
  for (py::ssize_t i = 0, count = indices.size(); i < count; ++i) {
    if (data[i] < 0 || data[i] >= limit) {
      throw py::value_error(std::string(name) + " holds " + std::to_string(data[i]) + ", outside 0 to " +
                            std::to_string(limit - 1));
    }
  }
}

// The bounds of runs of rows that lie end to end.
inline const int32_t* checked_offsets(const Array<int32_t>& offsets, int64_t rows) {
  const int32_t *starts = checked(offsets, {kAny}, "offsets"), *end = starts + offsets.size();
  require(starts != end && starts[0] == 0 && end[-1] == rows && std::is_sorted(starts, end),
          "offsets must rise from 0 to the number of rows");
  return starts;
}

// An uninitialised array whose memory goes back to the pool when Python drops it.
template <class T = float>
Array<T> new_array(const Shape& shape) {
  py::ssize_t bytes = sizeof(T);
  for (py::ssize_t size : shape)
    require(size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes), "an array's size is out of range");
  auto* block = new Block(take_block(bytes));
  py::capsule owner(block, [](void* pointer) {
    const std::unique_ptr<Block> owned(static_cast<Block*>(pointer));
    return_block(std::move(*owned));
  });
  return Array<T>(shape, block->as<T>(), owner);
}

}  // namespace fastnn
