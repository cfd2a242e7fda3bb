// Runs kernels while other Python threads go on.
#pragma once

#include <cstdint>

namespace fastnn {

void run_kernel(double work, void (*run)(void* kernel), void* kernel);

// Lets any thread, even a worker, run Python. `run` must not throw.
void run_with_gil(void (*run)(void* argument), void* argument);

// The work of a matrix product. The unit of work is one element of an element-wise kernel.
inline double product_work(double rows, double depth, double columns) {
  return (rows + 8) * depth * columns / 128;  // reading the weights costs as much as several rows
}

// Take every pointer first. A kernel with little work keeps the GIL if it would be slow to come back.
template <class Kernel>
void without_gil(double work, Kernel kernel) {
  run_kernel(work, [](void* erased) { (*static_cast<Kernel*>(erased))(); }, &kernel);
}

// For a kernel that is taken to be long.
template <class Kernel>
void without_gil(Kernel kernel) {
  without_gil(INT64_MAX, kernel);
}

}  // namespace fastnn
