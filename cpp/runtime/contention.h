// Tells a worker when other threads need its core, from the time that it spends waiting for one. The
// machine's load would not do: it counts work of low priority, and other containers' cores.
#pragma once

#include <algorithm>

#include "runtime/clock.h"

namespace fastnn {

class Contention {
 public:
  // The worker has wanted a core since this time.
  void resume(int64_t since) {
    wall_ = since;
    running_ = thread_time();
  }

  bool is_due() const { return wall_time() - wall_ > kMillisecond; }

  // Accounts for the time since the last call, and returns how long to rest: 0 if the core is free enough.
  int64_t review() {
    const int64_t now = wall_time(), wanted = now - wall_, ran_before = running_;
    resume(now);
    // However long a job is, its caller waits only for the last turn that the worker missed.
    const int64_t ran = running_ - ran_before, lost = std::min(wanted - ran, kLongestTurn);
    debt_ = std::max<int64_t>(0, debt_ + lost - ran / kTolerated);
    if (debt_ <= kMaxDebt) {
      calm_ += ran;
      if (calm_ > kCalm) rest_ = kShortestRest;
      return 0;
    }
    // On its return it is on trial, so that it gives way before a worker that has settled.
    debt_ = kMaxDebt / 2;
    calm_ = 0;
    // Uneven rests bring workers back one at a time, until the free cores are taken.
    const int64_t rest = rest_ / 2 + rest_ * (now % 1021) / 1021;
    rest_ = std::min(4 * rest_, kLongestRest);
    return rest;
  }

 private:
  static constexpr int kTolerated = 3;  // running for this long pays off one unit of lost time
  static constexpr int64_t kLongestTurn = 5 * kMillisecond, kMaxDebt = 12 * kMillisecond;
  static constexpr int64_t kCalm = 40 * kMillisecond;  // of running, after which rests are short again
  static constexpr int64_t kShortestRest = 4 * kMillisecond, kLongestRest = 400 * kMillisecond;

  int64_t wall_ = 0, running_ = 0, debt_ = 0, calm_ = 0, rest_ = kShortestRest;
};

}  // namespace fastnn
