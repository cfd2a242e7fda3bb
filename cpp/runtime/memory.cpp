#include "runtime/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <new>

namespace fastnn {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;

struct Pool {
  std::map<std::pair<size_t, uint64_t>, Block> idle;  // by size, then by the time of return
  uint64_t clock = 0;
  size_t idle_bytes = 0, live_bytes = 0, peak_bytes = 0;
};

// Never destroyed: arrays may outlive the module's statics when the interpreter exits.
Pool& pool() {
  static Pool* instance = new Pool;
  return *instance;
}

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

Block take_block(size_t bytes) {
  if (kExactBlocks) return Block(bytes);
  Pool& p = pool();
  bytes = size_class(bytes);
  Block block;
  const auto fit = p.idle.lower_bound({bytes, 0});
  if (fit != p.idle.end() && fit->first.first <= 2 * bytes) {
    // Of equal blocks, the one returned last is the likeliest to be in the cache still.
    block = std::move(p.idle.extract(std::prev(p.idle.upper_bound({fit->first.first, p.clock}))).mapped());
    p.idle_bytes -= block.size();
  } else {
    // The pool never holds much more than was once in use together.
    const size_t limit = p.peak_bytes + p.peak_bytes / 2 + (32 << 20);
    while (!p.idle.empty() && p.live_bytes + p.idle_bytes + bytes > limit) {
      const auto older = [](const auto& a, const auto& b) { return a.first.second < b.first.second; };
      p.idle_bytes -= p.idle.extract(std::min_element(p.idle.begin(), p.idle.end(), older)).mapped().size();
    }
    block = Block(bytes);
  }
  p.live_bytes += block.size();
  p.peak_bytes = std::max(p.peak_bytes, p.live_bytes);
  return block;
}

void return_block(Block block) {
  if (kExactBlocks) return;
  Pool& p = pool();
  const size_t bytes = block.size();
  p.live_bytes -= bytes;
  p.idle_bytes += bytes;
  p.idle.emplace(std::pair(bytes, ++p.clock), std::move(block));
}

void release_idle_blocks() {
  Pool& p = pool();
  p.idle.clear();
  p.idle_bytes = 0;
  p.peak_bytes = p.live_bytes;
}

}  // namespace fastnn
