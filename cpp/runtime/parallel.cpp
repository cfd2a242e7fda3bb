#include "runtime/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>
#include <vector>

namespace fastnn {
namespace {

std::atomic<int> threads{1};

#if defined(__GNUC__) && !defined(__clang__)
// A forked child would wait for ever on the workers that libgomp believes it still has.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
#endif

struct alignas(64) Share {
  std::atomic<int64_t> taken{0};
};

}  // namespace

void run_tasks(int64_t tasks, void (*run)(void* body, int64_t task), void* body) {
  const int count = thread_count();
  if (tasks <= 1 || count == 1) {
    for (int64_t task = 0; task < tasks; ++task) run(body, task);
    return;
  }
  std::vector<Share> shares(count);
  std::exception_ptr failure;
#pragma omp parallel num_threads(count)
  try {
    for (int turn = 0; turn < count; ++turn) {
      const int owner = (omp_get_thread_num() + turn) % count;
      const int64_t first = ceil_div(tasks * owner, count),
                    size = ceil_div(tasks * (owner + 1), count) - first;
      std::atomic<int64_t>& taken = shares[owner].taken;
      for (int64_t next; taken < size && (next = taken++) < size;) run(body, first + next);
    }
  } catch (...) {
#pragma omp critical(fastnn_failure)
    failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

int thread_count() { return threads.load(std::memory_order_relaxed); }
void set_thread_count(int count) { threads.store(count, std::memory_order_relaxed); }

}  // namespace fastnn
