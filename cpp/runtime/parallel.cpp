#include "runtime/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>

namespace fastnn {
namespace {

std::atomic<int> threads{1};

#if defined(__GNUC__) && !defined(__clang__)
// A forked child would wait for ever on the workers that libgomp believes it still has.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
#endif

}  // namespace

int thread_count() { return threads.load(std::memory_order_relaxed); }
void set_thread_count(int count) { threads.store(count, std::memory_order_relaxed); }

}  // namespace fastnn
