#include "bindings/gil.h"

#include <Python.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "runtime/bell.h"
#include "runtime/budget.h"
#include "runtime/clock.h"

namespace fastnn {
namespace {

// About two microseconds, which is less than handing the GIL over takes, and a few milliseconds.
constexpr double kTinyWork = 1 << 13, kShortWork = 1 << 23;

// A thread that runs plain Python holds the GIL for 5 ms each time that it gets it, whereas threads that call
// kernels overlap only if those release it. So short kernels keep it just while such stalls recur.
// The GIL guards this.
class Stalls {
 public:
  bool recur() const { return credit_ > 0; }

  void kept(int64_t start, int64_t end) {
    credit_ -= end - start;
    last_call_ = end;
  }

  void releasing(int64_t now) { last_call_ = now; }

  void regained(int64_t start, int64_t end, int64_t now) {
    // Waiting for another caller of kernels is no stall, or they would talk each other into keeping it.
    if (now - std::max(end, last_call_) > kStall) {
      calm_ = 0;
      streak_ = std::min(streak_ + 1, kLongestStreak);
      if (streak_ > 1) credit_ = kMillisecond / 2 << streak_;
    } else if ((calm_ += end - start) > kStall) {
      streak_ = credit_ = 0;
    }
    last_call_ = now;
  }

 private:
  static constexpr int64_t kStall = 2 * kMillisecond;
  static constexpr int kLongestStreak = 8;

  int64_t credit_ = 0;  // the time for which kernels may keep the GIL before one tries again
  int64_t calm_ = 0;    // the time in kernels since the last stall
  int64_t last_call_ = 0;
  int streak_ = 0;
} stalls;

// Whether a thread is between two kernels. It will then release the GIL sooner than a sleeper would wake.
std::atomic<bool> between_kernels{false};

PyThreadState* release_gil() {
  PyThreadState* state = PyEval_SaveThread();
  between_kernels = false;
  return state;
}

// While the interpreter exits, it ends a daemon thread that asks for the GIL by unwinding its stack. That
// would drop Python objects without the GIL, so the thread waits for the end of the process instead.
struct ExitTrap {
  bool armed = true;
  ~ExitTrap() {
    while (armed) pause();
  }
};

void await_turn() {
  spin_until([] { return !between_kernels && !between_kernels.exchange(true); }, kMillisecond / 20);
}

void regain_gil(PyThreadState* state) {
  await_turn();
  ExitTrap trap;
  PyEval_RestoreThread(state);
  trap.armed = false;
}

}  // namespace

void run_with_gil(void (*run)(void* argument), void* argument) {
  await_turn();
  ExitTrap trap;
  const PyGILState_STATE state = PyGILState_Ensure();
  run(argument);
  PyGILState_Release(state);
  between_kernels = false;
  trap.armed = false;
}

void run_kernel(double work, void (*run)(void* kernel), void* kernel) {
  // It includes the wait for the GIL, so that a caller that is about to go on keeps its share.
  const KernelScope scope;
  if (work < kTinyWork) return run(kernel);
  const int64_t start = wall_time();
  if (work < kShortWork && stalls.recur()) {
    run(kernel);
    return stalls.kept(start, wall_time());
  }
  stalls.releasing(start);
  PyThreadState* state = release_gil();
  std::exception_ptr failure;
  try {
    run(kernel);
  } catch (...) {
    failure = std::current_exception();
  }
  const int64_t end = wall_time();
  regain_gil(state);
  stalls.regained(start, end, wall_time());
  if (failure) std::rethrow_exception(failure);
}

}  // namespace fastnn
