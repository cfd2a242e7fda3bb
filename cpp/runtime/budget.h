// How many threads each caller gets. The count is the library's own, so other users of OpenMP keep theirs.
#pragma once

#include <vector>

namespace fastnn {

constexpr int kMaxThreads = 1024;

// A dynamic budget shrinks to the cores that there are, and further while those are busy. `places` are
// processors that workers may use, besides those of the main thread.
void set_budget(int threads, bool dynamic, const std::vector<int>& places);

// The threads that a kernel would get if the calling thread began one now.
int available_threads();

// Between these, which nest, the calling thread counts as busy even outside its kernels, and gets an even
// share of the threads.
void enter_stream();
void leave_stream();

// Surrounds a kernel: counts its caller as busy, and fixes thread_count().
class KernelScope {
 public:
  KernelScope();
  ~KernelScope();
  KernelScope(const KernelScope&) = delete;
};

// Sets thread_count() for the calling thread.
void set_team_size(int threads);

}  // namespace fastnn
