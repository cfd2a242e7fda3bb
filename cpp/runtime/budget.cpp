#include "runtime/budget.h"

#include <pthread.h>

#include <atomic>

#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/workers.h"

namespace fastnn {
namespace {

std::atomic<int> sharing_callers{0}, serial_callers{0};

struct Caller {
  int serial_depth = 0, sharing_depth = 0, team_size = 1;

  // Where it is counted; null if it is not busy.
  std::atomic<int>* tally() const {
    return serial_depth ? &serial_callers : sharing_depth ? &sharing_callers : nullptr;
  }

  void nest(bool serial, int change) {
    std::atomic<int>* const before = tally();
    int& depth = serial ? serial_depth : sharing_depth;
    depth = std::max(0, depth + change);
    if (tally() == before) return;
    if (tally()) ++*tally();
    if (before) --*before;
  }
};
thread_local Caller caller;

// Only the thread that forked lives on in the child.
[[maybe_unused]] const int budget_fork_handler = pthread_atfork(nullptr, nullptr, [] {
  sharing_callers = serial_callers = 0;
  if (caller.tally()) ++*caller.tally();
});

}  // namespace

void set_budget(int threads, bool dynamic, const std::vector<int>& places) {
  configure_workers(threads - 1, dynamic, places);
}

int available_threads() {
  if (caller.serial_depth) return 1;
  const int callers = sharing_callers + !caller.sharing_depth;
  return std::max(1, (1 + usable_workers() - serial_callers) / callers);
}

void enter_stream(bool serial) { caller.nest(serial, 1); }
void leave_stream(bool serial) { caller.nest(serial, -1); }

KernelScope::KernelScope() {
  enter_stream(false);
  set_team_size(available_threads());
}

KernelScope::~KernelScope() {
  leave_stream(false);
  set_team_size(1);
  return_borrowed_scratch();
}

int thread_count() { return caller.team_size; }
void set_team_size(int threads) { caller.team_size = threads; }

}  // namespace fastnn
