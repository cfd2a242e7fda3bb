#include "runtime/processors.h"

#include <sched.h>
#include <unistd.h>

#include <numeric>
#include <thread>

namespace fastnn {
namespace {

std::vector<int> all_processors() {
  std::vector<int> processors(std::max(1u, std::thread::hardware_concurrency()));
  std::iota(processors.begin(), processors.end(), 0);
  return processors;
}

}  // namespace

#ifdef __linux__

std::vector<int> usable_processors(const std::vector<int>& places) {
  cpu_set_t set;
  if (sched_getaffinity(getpid(), sizeof set, &set)) return all_processors();
  for (int place : places) CPU_SET(place, &set);
  std::vector<int> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &set)) processors.push_back(processor);
  }
  return processors;
}

void run_on(const std::vector<int>& processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (int processor : processors) CPU_SET(processor, &set);
  sched_setaffinity(0, sizeof set, &set);
}

int current_processor() { return sched_getcpu(); }

void leave_processor(int processor) {
  cpu_set_t own;
  if (processor < 0 || processor != current_processor() || sched_getaffinity(0, sizeof own, &own)) return;
  cpu_set_t others = own;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof own, &own);
}

#else

std::vector<int> usable_processors(const std::vector<int>&) { return all_processors(); }
void run_on(const std::vector<int>&) {}
int current_processor() { return -1; }
void leave_processor(int) {}

#endif

}  // namespace fastnn
