#include "runtime/parallel.h"

#include <atomic>
#include <exception>

#include "runtime/budget.h"
#include "runtime/workers.h"

namespace fastnn {
namespace {

// A kernel's tasks, cut into one consecutive share for each member of its team.
class SharedTasks final : public Job {
 public:
  SharedTasks(int64_t tasks, int members, void (*run)(void*, int64_t), void* body)
      : run_(run), body_(body), members_(members), count_(std::min(members, kMaxShares)) {
    open_.store(~uint64_t{0} >> (kMaxShares - count_), std::memory_order_relaxed);
    for (int i = 0; i < count_; ++i) {
      shares_[i].next.store(ceil_div(tasks * i, count_), std::memory_order_relaxed);
      shares_[i].end = ceil_div(tasks * (i + 1), count_);
    }
  }

  void work(int member) noexcept override {
    try {
      const int own = member * count_ / members_;
      drain(own);
      while (const uint64_t open = open_.load(std::memory_order_relaxed)) {
        const uint64_t later = open >> own << own;
        drain(__builtin_ctzll(later ? later : open));
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
      open_ = 0;
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr int kMaxShares = 64;  // the bits of `open_`; in a larger team, neighbours have one share

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void drain(int index) {
    Share& share = shares_[index];
    for (bool last = false; !last;) {
      const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
      last = task + 1 >= share.end;
      if (last) open_.fetch_and(~(uint64_t{1} << index), std::memory_order_relaxed);
      if (task < share.end) run_(body_, task);
    }
  }

  void (*const run_)(void*, int64_t);
  void* const body_;
  const int members_, count_;
  std::atomic<uint64_t> open_;  // the shares that have tasks left, so that nobody searches for them
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
  Share shares_[kMaxShares];
};

}  // namespace

void run_tasks(int64_t tasks, void (*run)(void* body, int64_t task), void* body) {
  const int threads = thread_count(), members = std::min<int64_t>(threads, tasks);
  if (members <= 1) {
    for (int64_t task = 0; task < tasks; ++task) run(body, task);
    return;
  }
  SharedTasks job(tasks, members, run, body);
  set_team_size(1);
  run_with_helpers(job, members - 1);
  set_team_size(threads);
  job.rethrow_failure();
}

}  // namespace fastnn
