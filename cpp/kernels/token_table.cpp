#include "kernels/token_table.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <stdexcept>

namespace fastnn {
namespace {

constexpr int kBatch = 64;  // look-ups whose cache misses overlap
constexpr size_t kKeyBytes = sizeof(uint64_t);

// Among tokens of one size up to kKeyBytes, the key is unique. For longer ones it is a hash.
uint64_t key_of(std::string_view token) {
  const size_t size = token.size();
  if (size > kKeyBytes) return std::hash<std::string_view>{}(token);
  if (size >= 4) {
    uint32_t head, tail;
    std::memcpy(&head, token.data(), 4);
    std::memcpy(&tail, token.data() + size - 4, 4);
    return uint64_t{head} << 32 | tail;
  }
  const auto byte = [&](size_t at) { return uint64_t{static_cast<unsigned char>(token[at])}; };
  return size ? size << 24 | byte(0) << 16 | byte(size / 2) << 8 | byte(size - 1) : 0;
}

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

}  // namespace

size_t TokenTable::home(uint64_t key) const { return (key ^ key >> 29) * 0x9E3779B97F4A7C15 >> (64 - bits_); }

int32_t TokenTable::find_or_add(std::string_view word, uint64_t key) {
  const auto length = static_cast<uint32_t>(word.size());
  size_t at = home(key);
  for (; slots_[at].id != kSentenceEnd; at = (at + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[at];
    if (slot.key == key && slot.size == length && (word.size() <= kKeyBytes || token(slot.id) == word)) {
      return slot.id;
    }
  }
  if (size() == std::numeric_limits<int32_t>::max()) throw std::length_error("over 2^31 distinct words");
  const auto id = static_cast<int32_t>(size());
  text_ += word;
  starts_.push_back(text_.size());
  slots_[at] = {key, length, id};
  if (2 * starts_.size() > slots_.size()) grow();
  return id;
}

void TokenTable::grow() {
  std::vector<Slot> old(2 * slots_.size());
  old.swap(slots_);
  ++bits_;
  for (const Slot& slot : old) {
    if (slot.id == kSentenceEnd) continue;
    size_t at = home(slot.key);
    while (slots_[at].id != kSentenceEnd) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

void TokenTable::number(const std::string_view* tokens, int64_t count, std::vector<int32_t>& ids) {
  for (; count > 0; count -= kBatch, tokens += kBatch) {
    const int64_t batch = std::min<int64_t>(count, kBatch);
    uint64_t keys[kBatch];
    for (int i = 0; i < batch; ++i) {
      keys[i] = key_of(tokens[i]);
      __builtin_prefetch(&slots_[home(keys[i])]);
    }
    for (int i = 0; i < batch; ++i) {
      ids.push_back(tokens[i].empty() ? kSentenceEnd : find_or_add(tokens[i], keys[i]));
    }
  }
}

void TokenTable::scan(std::string_view text, std::vector<int32_t>& ids) {
  constexpr size_t kStretch = 2048;
  std::vector<std::string_view> tokens(2 * kStretch);
  size_t start = 0;
  for (size_t from = 0; from < text.size(); from += kStretch) {
    // Listing the spaces first, without a branch, saves a misprediction a word.
    uint16_t spaces[kStretch];
    size_t found = 0, count = 0;
    for (size_t i = 0; i < std::min(kStretch, text.size() - from); ++i) {
      spaces[found] = static_cast<uint16_t>(i);
      found += static_cast<unsigned char>(text[from + i]) <= ' ';
    }
    for (size_t i = 0; i < found; ++i) {
      const size_t end = from + spaces[i];
      if (!is_space(text[end])) continue;
      if (end > start) tokens[count++] = {text.data() + start, end - start};
      if (text[end] == '\n') tokens[count++] = {};
      start = end + 1;
    }
    number(tokens.data(), count, ids);
  }
  const std::string_view last = text.substr(start);
  number(&last, !last.empty(), ids);
}

void gather_runs(const int32_t* keys, int64_t count, const int32_t* starts, const int32_t* values,
                 std::vector<int32_t>& out) {
  out.reserve(out.size() + count);
  for (int64_t i = 0; i < count; ++i) {
    for (int32_t at = starts[keys[i]]; at < starts[keys[i] + 1]; ++at) out.push_back(values[at]);
  }
}

}  // namespace fastnn
