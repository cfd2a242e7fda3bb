// How one thread waits for another.
#pragma once

#include <pthread.h>

#include <atomic>

#include "runtime/clock.h"

namespace fastnn {

// Spins until ready() holds, and says whether it did in time.
template <class Ready>
bool spin_until(Ready ready, int64_t time) {
  for (int64_t deadline = 0;;) {
    for (int turn = 0; turn < 64; ++turn) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    const int64_t now = wall_time();
    if (!deadline) deadline = now + time;
    if (now > deadline) return false;
  }
}

// Not std::condition_variable, whose wait needs a newer C++ library than many Pythons have loaded.
class Bell {
 public:
  template <class Ready>
  void sleep_until(Ready ready) {
    pthread_mutex_lock(&mutex_);
    ++sleepers_;
    while (!ready()) pthread_cond_wait(&rung_, &mutex_);
    --sleepers_;
    pthread_mutex_unlock(&mutex_);
  }

  bool has_sleepers() const { return sleepers_ > 0; }

  // Call it after changing what the sleepers wait for.
  void ring() {
    if (!has_sleepers()) return;
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    pthread_cond_broadcast(&rung_);
  }

 private:
  std::atomic<int> sleepers_{0};
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t rung_ = PTHREAD_COND_INITIALIZER;
};

}  // namespace fastnn
