// Numbers the distinct tokens of a corpus.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fastnn {

class TokenTable {
 public:
  static constexpr int32_t kSentenceEnd = 0;

  // The next number to be given.
  int64_t size() const { return static_cast<int64_t>(starts_.size()) - 1; }

  std::string_view token(int64_t id) const {
    return {text_.data() + starts_[id], starts_[id + 1] - starts_[id]};
  }

  // Appends the number of each token to ids. An empty token stands for a sentence end.
  void number(const std::string_view* tokens, int64_t count, std::vector<int32_t>& ids);

  // The same for the tokens between ASCII white space. A line feed is a sentence end.
  void scan(std::string_view text, std::vector<int32_t>& ids);

 private:
  // Most tokens fit in the key, and are found without a second cache miss.
  struct Slot {
    uint64_t key;
    uint32_t size;
    int32_t id;  // kSentenceEnd in a free slot
  };

  size_t home(uint64_t key) const;
  int32_t find_or_add(std::string_view token, uint64_t key);
  void grow();

  int bits_ = 10;
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << bits_);
  std::string text_;
  std::vector<size_t> starts_{0, 0};
};

// Appends values[starts[key] : starts[key + 1]] to out for each key.
void gather_runs(const int32_t* keys, int64_t count, const int32_t* starts, const int32_t* values,
                 std::vector<int32_t>& out);

}  // namespace fastnn
