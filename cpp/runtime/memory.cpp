#include "runtime/memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <thread>
#include <tuple>
#include <vector>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "runtime/clock.h"

namespace fastnn {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kKeptScratch = 4 << 20;
// Idle blocks beyond this much go back to the system, once they have lain for their lifetime.
constexpr size_t kKeptIdle = 64 << 20;
constexpr int64_t kShortestLifetime = 250 * kMillisecond, kLongestLifetime = 8000 * kMillisecond;

struct Returned {
  size_t size;
  std::thread::id by;
  int64_t at;

  bool operator<(const Returned& other) const {
    return std::tie(size, by, at) < std::tie(other.size, other.by, other.at);
  }
};

struct Pool {
  std::mutex mutex;
  std::multimap<Returned, Block> idle;
  size_t idle_bytes = 0, live_bytes = 0, peak_bytes = 0;
  int64_t lifetime = kShortestLifetime, swept_at = 0;
  size_t swept_size = 0;  // of the largest block in the last sweep
  bool sweeping = false;

  auto oldest() {
    return std::min_element(idle.begin(), idle.end(),
                            [](const auto& a, const auto& b) { return a.first.at < b.first.at; });
  }

  Block remove(decltype(idle)::iterator place) {
    idle_bytes -= place->second.size();
    return std::move(idle.extract(place).mapped());
  }
};

// Never destroyed: arrays may outlive the module's statics when the interpreter exits.
Pool& pool() {
  static Pool* instance = new Pool;
  return *instance;
}

[[maybe_unused]] const int pool_fork_handlers =
    pthread_atfork([] { pool().mutex.lock(); }, [] { pool().mutex.unlock(); },
                   [] {
                     pool().sweeping = false;
                     pool().mutex.unlock();
                   });

// The allocator would keep the pages of all but the largest blocks.
void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// Runs on a thread of its own, since a process may never call again after its peak.
void sweep() {
  Pool& p = pool();
  for (bool more = true; more;) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kShortestLifetime / 2));
    std::unique_lock lock(p.mutex);
    const int64_t now = wall_time();
    size_t largest = 0;
    for (auto next = p.idle.end(); next != p.idle.begin() && p.idle_bytes > kKeptIdle;) {
      const auto place = std::prev(next);
      if (now - place->first.at > p.lifetime) {
        largest = std::max(largest, p.remove(place).size());
      } else {
        next = place;
      }
    }
    more = p.sweeping = p.idle_bytes > kKeptIdle;
    if (!largest) continue;
    p.swept_at = now;
    p.swept_size = largest;
    lock.unlock();
    trim_heap();
  }
}

// Work that comes back for what was swept, as slow training steps do, is given longer from then on.
void adapt_lifetime(Pool& p, size_t fresh_bytes) {
  if (!p.swept_size || 2 * fresh_bytes < p.swept_size) return;
  const bool soon = wall_time() - p.swept_at < kLongestLifetime;
  p.lifetime = soon ? std::min(2 * p.lifetime, kLongestLifetime) : kShortestLifetime;
  p.swept_size = 0;
}

struct Loans {
  std::vector<Block> blocks;
  uint64_t kernel = 1;  // counts the times that they were returned
};
thread_local Loans loans;

// Coarse sizes let batches of different lengths share blocks, and pages that stay untouched cost nothing.
size_t size_class(size_t bytes) {
  size_t step = kCacheLine;
  while (step < bytes && step < 32 * kHugePage) step *= 2;
  return std::max(step, (bytes + step - 1) / step * step);
}

}  // namespace

Block::Block(size_t bytes) : size_(bytes) {
  void* data = nullptr;
  const bool huge = bytes >= kHugePage;
  const size_t taken = kExactBlocks ? bytes : std::max(bytes, kCacheLine);
  if (posix_memalign(&data, huge ? kHugePage : kCacheLine, taken)) throw std::bad_alloc();
  data_.reset(data);
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
#endif
}

void* Scratch::grow(size_t bytes) {
  if (kExactBlocks || bytes <= kKeptScratch) return (block_ = Block(bytes)).as<void>();
  if (loan_.kernel != loans.kernel || loan_.size < bytes) {
    const Block& block = loans.blocks.emplace_back(take_block(bytes));
    loan_ = {block.as<void>(), block.size(), loans.kernel};
  }
  return loan_.data;
}

void return_borrowed_scratch() {
  Loans& own = loans;
  for (Block& block : own.blocks) return_block(std::move(block));
  own.blocks.clear();
  ++own.kernel;
}

Block take_block(size_t bytes) {
  if (kExactBlocks) return Block(bytes);
  Pool& p = pool();
  const std::lock_guard lock(p.mutex);
  bytes = size_class(bytes);
  Block block;
  const auto fit = p.idle.lower_bound({bytes, {}, 0});
  if (fit != p.idle.end() && fit->first.size <= 2 * bytes) {
    // Of equal blocks, the one that this thread returned last is the likeliest to be in its cache still.
    const auto later = p.idle.upper_bound({fit->first.size, std::this_thread::get_id(), INT64_MAX});
    block = p.remove(later == fit ? fit : std::prev(later));
  } else {
    // The pool never holds much more than was once in use together.
    const size_t limit = p.peak_bytes + p.peak_bytes / 2 + (32 << 20);
    while (!p.idle.empty() && p.live_bytes + p.idle_bytes + bytes > limit) p.remove(p.oldest());
    adapt_lifetime(p, bytes);
    block = Block(bytes);
  }
  p.live_bytes += block.size();
  p.peak_bytes = std::max(p.peak_bytes, p.live_bytes);
  return block;
}

void return_block(Block block) {
  if (kExactBlocks) return;
  Pool& p = pool();
  const std::lock_guard lock(p.mutex);
  const size_t bytes = block.size();
  p.live_bytes -= bytes;
  try {
    p.idle.emplace(Returned{bytes, std::this_thread::get_id(), wall_time()}, std::move(block));
    p.idle_bytes += bytes;
    if (p.sweeping || p.idle_bytes <= kKeptIdle) return;
    std::thread(sweep).detach();
    p.sweeping = true;
  } catch (const std::exception&) {  // the process is at its limit of memory or threads
    while (p.idle_bytes > kKeptIdle) p.remove(std::prev(p.idle.end()));
  }
}

void release_idle_blocks() {
  Pool& p = pool();
  const std::lock_guard lock(p.mutex);
  p.idle.clear();
  p.idle_bytes = p.swept_size = 0;
  p.peak_bytes = p.live_bytes;
  p.lifetime = kShortestLifetime;
}

}  // namespace fastnn
