// How a kernel shares its work among threads.
#pragma once

#include <algorithm>
#include <cstdint>

namespace fastnn {

// The threads that the running kernel should plan for. It holds for the whole kernel, and is 1 inside a task.
// It follows the machine's load, so no result may depend on it.
int thread_count();

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

void run_tasks(int64_t tasks, void (*run)(void* body, int64_t task), void* body);

// Runs body(0) to body(tasks - 1). Each thread starts on its own consecutive share, so that from one kernel
// to the next it finds the same rows in its cache, and then helps with what is left of the others'.
// The tasks may all run on one thread, so none may wait for another.
template <class Body>
void parallel_for(int64_t tasks, Body body) {
  run_tasks(tasks, [](void* erased, int64_t task) { (*static_cast<Body*>(erased))(task); }, &body);
}

// Runs body(begin, end) over [0, count) in ranges of `grain`. The ranges do not depend on the number
// of threads, so neither does a sum built from them.
template <class Body>
void parallel_ranges(int64_t count, int64_t grain, Body body) {
  parallel_for(ceil_div(count, grain),
               [&](int64_t task) { body(task * grain, std::min(count, (task + 1) * grain)); });
}

// Enough floats to be worth a task.
constexpr int64_t kGrain = 16384;

template <class Body>
void parallel_rows(int64_t rows, int64_t width, Body body) {
  parallel_ranges(rows, ceil_div(kGrain, std::max<int64_t>(width, 1)), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

}  // namespace fastnn
