#include "runtime/workers.h"

#include <pthread.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include "runtime/bell.h"
#include "runtime/budget.h"
#include "runtime/contention.h"
#include "runtime/memory.h"
#include "runtime/processors.h"
#include "runtime/region.h"

namespace fastnn {
namespace {

// It spans the gaps between kernels. Threads that outnumber the cores do not spin.
constexpr int64_t kSpinTime = kMillisecond;
std::atomic<int64_t> spin_time{kSpinTime};

// A place in a job's team. It lies on the caller's stack.
struct Offer {
  Job* job;
  int member, worker;
};

class alignas(64) Worker {
 public:
  // These two are for callers. An offer that was made must be closed.
  bool make_offer(const Offer& offer) {
    uintptr_t free = 0;
    if (resting_ || !mailbox_.compare_exchange_strong(free, address_of(offer))) return false;
    if (offered_.has_sleepers() && !called_at_) {
      called_from_ = current_processor();
      called_at_ = wall_time();
      offered_.ring();
    }
    return true;
  }

  void close_offer(const Offer& offer) {
    uintptr_t untaken = address_of(offer);
    if (mailbox_ == untaken && mailbox_.compare_exchange_strong(untaken, 0)) return;
    const auto done = [&] { return mailbox_ != (address_of(offer) | kTaken); };
    // Sleeping frees this core for a worker that has lost its own.
    if (!spin_until(done, spin_time)) finished_.sleep_until(done);
  }

  [[noreturn]] void serve();

 private:
  static constexpr uintptr_t kTaken = 1;
  static uintptr_t address_of(const Offer& offer) { return reinterpret_cast<uintptr_t>(&offer); }

  void take_offer();
  void sleep_until_called(Contention& contention);
  void rest_if_contended(Contention& contention);

  std::atomic<uintptr_t> mailbox_{0};  // 0, or the address of an offer, with kTaken while it is worked on
  std::atomic<bool> resting_{false};
  std::atomic<int> called_from_{-1};
  std::atomic<int64_t> called_at_{0};
  Bell offered_, finished_;
};

struct Workers {
  std::mutex mutex;  // for configuring and starting
  std::vector<int> places;
  std::atomic<int> wanted{0}, started{0}, resting{0};
  std::atomic<int> allowed{0};  // those of the first workers that jobs are offered to
  std::atomic<bool> dynamic{true}, complete{true};
  Worker* each[kMaxThreads] = {};

  void allow(int count, int processors) {
    allowed = dynamic ? std::min(count, processors - 1) : count;
    spin_time = allowed < processors ? kSpinTime : 0;
  }
};

// Never destroyed, since workers run on while the process exits.
Workers& workers = *new Workers;

// A child has none of the threads, and starts its own.
[[maybe_unused]] const int workers_fork_handlers =
    pthread_atfork([] { workers.mutex.lock(); }, [] { workers.mutex.unlock(); },
                   [] {
                     workers.started = workers.resting = 0;
                     workers.complete = false;
                     workers.mutex.unlock();
                   });

void Worker::serve() {
  Contention contention;
  contention.resume(wall_time());
  for (;;) {
    if (spin_until([&] { return mailbox_ != 0; }, spin_time)) {
      take_offer();
      if (contention.is_due()) rest_if_contended(contention);
    } else {
      rest_if_contended(contention);
      sleep_until_called(contention);
    }
  }
}

void Worker::take_offer() {
  uintptr_t address = mailbox_;
  if (!address || !mailbox_.compare_exchange_strong(address, address | kTaken)) return;
  const Offer& offer = *reinterpret_cast<const Offer*>(address);
  offer.job->work(offer.member);
  mailbox_ = 0;
  finished_.ring();
  return_borrowed_scratch();
}

void Worker::sleep_until_called(Contention& contention) {
  called_at_ = 0;
  // A call wakes it even if the offer is gone by then, since the next kernel is near.
  offered_.sleep_until([&] { return called_at_ || mailbox_; });
  contention.resume(called_at_ ? called_at_.load() : wall_time());
  // With no core idle, Linux wakes a thread beside its waker, where it is of no help.
  leave_processor(called_from_);
}

void Worker::rest_if_contended(Contention& contention) {
  const int64_t rest = contention.review();
  if (!rest || !workers.dynamic) return;
  resting_ = true;
  ++workers.resting;
  std::this_thread::sleep_for(std::chrono::nanoseconds(rest));
  --workers.resting;
  resting_ = false;
  sleep_until_called(contention);
}

// A caller that finds another one starting the workers goes on without them.
void start_workers() noexcept try {
  const std::unique_lock lock(workers.mutex, std::try_to_lock);
  if (!lock || workers.complete.exchange(true)) return;
  const std::vector<int> processors = usable_processors(workers.places);
  const int first = workers.started, missing = workers.wanted - first;
  if (missing > 0) {
    for (int i = 0; i < missing; ++i) workers.each[first + i] = new Worker;
    workers.started += open_region(missing, [=](int index) {
      run_on(processors);
      // A thread's variables are allocated on first use, and a failure then would end the process.
      return_borrowed_scratch();
      [[maybe_unused]] const volatile int unwinding = std::uncaught_exceptions();
      workers.each[first + index]->serve();
    });
  }
  workers.allow(std::min(workers.wanted.load(), workers.started.load()), processors.size());
} catch (const std::bad_alloc&) {
  workers.allowed = std::min(workers.allowed.load(), workers.started.load());
}

}  // namespace

void configure_workers(int count, bool dynamic, const std::vector<int>& places) {
  const std::lock_guard lock(workers.mutex);
  workers.places = places;
  workers.wanted = count;
  workers.dynamic = dynamic;
  workers.complete = count <= workers.started;
  workers.allow(count, usable_processors(places).size());
}

int usable_workers() {
  return workers.dynamic ? std::max(0, workers.allowed - workers.resting) : +workers.allowed;
}

void run_with_helpers(Job& job, int helpers) {
  if (!workers.complete) start_workers();
  Offer offers[kMaxThreads];
  int made = 0;
  // Always the first that are free: they are awake, and have the last kernel's rows in their caches.
  const int count = std::min(workers.allowed.load(), workers.started.load());
  for (int index = 0; index < count && made < helpers; ++index) {
    offers[made] = {&job, made + 1, index};
    made += workers.each[index]->make_offer(offers[made]);
  }
  job.work(0);
  for (int i = 0; i < made; ++i) workers.each[offers[i].worker]->close_offer(offers[i]);
}

}  // namespace fastnn
