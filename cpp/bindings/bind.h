#pragma once

#include <pybind11/pybind11.h>

namespace fastnn {

void bind_exit();
void bind_runtime(pybind11::module_& m);
void bind_linear(pybind11::module_& m);
void bind_attention(pybind11::module_& m);
void bind_rows(pybind11::module_& m);
void bind_optimisers(pybind11::module_& m);
void bind_sequences(pybind11::module_& m);
void bind_words(pybind11::module_& m);

}  // namespace fastnn
