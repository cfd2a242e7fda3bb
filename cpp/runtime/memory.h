// Aligned memory that is reused, since touching fresh pages costs more than a small kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace fastnn {

// Reuse and spare room would hide an overrun from AddressSanitizer.
#ifdef FASTNN_SANITIZE
constexpr bool kExactBlocks = true;
#else
constexpr bool kExactBlocks = false;
#endif

struct Free {
  void operator()(void* data) const { std::free(data); }
};

// Uninitialised bytes that start on a cache line; large blocks ask for huge pages.
class Block {
 public:
  Block() = default;
  explicit Block(size_t bytes);
  size_t size() const { return size_; }
  template <class T>
  T* as() const {
    return static_cast<T*>(data_.get());
  }

 private:
  std::unique_ptr<void, Free> data_;
  size_t size_ = 0;
};

// A kernel's working space, declared `thread_local`. Its contents last until the next reserve, and at most
// until the thread leaves the kernel.
class Scratch {
 public:
  template <class T>
  T* reserve(int64_t count) {
    const size_t bytes = count * sizeof(T);
    return static_cast<T*>(kExactBlocks || bytes > block_.size() ? grow(bytes) : block_.as<void>());
  }

 private:
  void* grow(size_t bytes);

  Block block_;
  struct {
    void* data = nullptr;
    size_t size = 0;
    uint64_t kernel = 0;
  } loan_;
};

// Large working space is borrowed from the pool, so that a thread does not keep its peak for ever.
void return_borrowed_scratch();

// The pool behind the arrays that kernels return. Blocks that lie idle go back to the system.
Block take_block(size_t bytes);
void return_block(Block block);
void release_idle_blocks();

}  // namespace fastnn
