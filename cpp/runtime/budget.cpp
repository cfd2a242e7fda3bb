#include "runtime/budget.h"

#include <pthread.h>

#include <atomic>

#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/workers.h"

namespace fastnn {
namespace {

std::atomic<int> sharing_callers{0}, serial_callers{0};
thread_local int serial_depth = 0, team_size = 1;

// Only the thread that forked lives on in the child.
[[maybe_unused]] const int budget_fork_handler = pthread_atfork(nullptr, nullptr, [] {
  sharing_callers = 0;
  serial_callers = serial_depth > 0;
});

int even_share(int callers) { return std::max(1, (1 + usable_workers() - serial_callers) / callers); }

}  // namespace

void set_budget(int threads, bool dynamic, const std::vector<int>& places) {
  configure_workers(threads - 1, dynamic, places);
}

int available_threads() { return serial_depth ? 1 : even_share(sharing_callers + 1); }

void enter_serial() {
  if (serial_depth++ == 0) ++serial_callers;
}

void leave_serial() {
  if (serial_depth > 0 && --serial_depth == 0) --serial_callers;
}

KernelScope::KernelScope() {
  if (!serial_depth) team_size = even_share(++sharing_callers);
}

KernelScope::~KernelScope() {
  if (!serial_depth) --sharing_callers;
  team_size = 1;
  return_borrowed_scratch();
}

int thread_count() { return team_size; }
void set_team_size(int threads) { team_size = threads; }

}  // namespace fastnn
