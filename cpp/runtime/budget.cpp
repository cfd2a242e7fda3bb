#include "runtime/budget.h"

#include <pthread.h>

#include <atomic>

#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/workers.h"

namespace fastnn {
namespace {

std::atomic<int> busy_callers{0};

struct Caller {
  int depth = 0, team_size = 1;  // it is busy while it is in any stream
};
thread_local Caller caller;

// Only the thread that forked lives on in the child.
[[maybe_unused]] const int budget_fork_handler =
    pthread_atfork(nullptr, nullptr, [] { busy_callers = caller.depth > 0; });

}  // namespace

void set_budget(int threads, bool dynamic, const std::vector<int>& places) {
  configure_workers(threads - 1, dynamic, places);
}

int available_threads() {
  const int callers = busy_callers + !caller.depth;
  return std::max(1, (1 + usable_workers()) / callers);
}

void enter_stream() {
  if (caller.depth++ == 0) ++busy_callers;
}

void leave_stream() {
  if (caller.depth > 0 && --caller.depth == 0) --busy_callers;
}

KernelScope::KernelScope() {
  enter_stream();
  set_team_size(available_threads());
}

KernelScope::~KernelScope() {
  leave_stream();
  set_team_size(1);
  return_borrowed_scratch();
}

int thread_count() { return caller.team_size; }
void set_team_size(int threads) { caller.team_size = threads; }

}  // namespace fastnn
