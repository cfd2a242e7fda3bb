// Times, in nanoseconds.
#pragma once

#include <time.h>

#include <cstdint>

namespace fastnn {

constexpr int64_t kMillisecond = 1'000'000;

inline int64_t read_clock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return int64_t{time.tv_sec} * 1000 * kMillisecond + time.tv_nsec;
}

inline int64_t wall_time() { return read_clock(CLOCK_MONOTONIC); }
// How long the calling thread has been on a core.
inline int64_t thread_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace fastnn
