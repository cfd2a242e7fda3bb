#include "runtime/region.h"

#include <omp.h>
#include <pthread.h>

#include <cctype>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "runtime/bell.h"

namespace fastnn {
namespace {

// What OMP_STACKSIZE asks for, in bytes; 0 if nothing.
size_t openmp_stack_size() {
  const char* text = std::getenv("OMP_STACKSIZE");
  if (!text) return 0;
  char* unit;
  const size_t number = std::strtoull(text, &unit, 10);
  while (*unit == ' ') ++unit;
  const size_t power = std::string_view("BKMG").find(*unit ? std::toupper(*unit) : 'K');
  return power < 4 ? number << 10 * power : 0;
}

// OpenMP ends the process if it cannot start a thread, so threads like its own are tried first.
int startable_threads(int wanted) {
  std::vector<pthread_t> trials(wanted);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (const size_t bytes = openmp_stack_size()) pthread_attr_setstacksize(&attributes, bytes);
  std::mutex gate;
  const auto pass = [](void* closed) -> void* {
    const std::lock_guard lock(*static_cast<std::mutex*>(closed));
    return nullptr;
  };
  int count = 0;
  gate.lock();
  while (count < wanted && pthread_create(&trials[count], &attributes, pass, &gate) == 0) ++count;
  gate.unlock();
  for (int i = 0; i < count; ++i) pthread_join(trials[i], nullptr);
  pthread_attr_destroy(&attributes);
  return count;
}

struct Opening {
  std::atomic<int> threads{0};
  Bell opened;
};

}  // namespace

int open_region(int wanted, std::function<void(int)> serve) noexcept try {
  // Half of what can be had is left to the program, whose other threads may be taking some right now.
  const int count = startable_threads(2 * wanted) / 2;
  if (count == 0) return 0;
  const auto opening = std::make_shared<Opening>();
  // The region has a thread of its own to open it, so that no caller is held in it.
  std::thread([=] {
    omp_set_dynamic(0);
#pragma omp parallel num_threads(count)
    {
      if (omp_get_thread_num() == 0) {
        opening->threads = omp_get_num_threads();
        opening->opened.ring();
      }
      serve(omp_get_thread_num());
    }
  }).detach();
  opening->opened.sleep_until([&] { return opening->threads > 0; });
  return opening->threads;
} catch (const std::exception&) {
  return 0;
}

}  // namespace fastnn
