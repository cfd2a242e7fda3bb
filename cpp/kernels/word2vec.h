// word2vec's update, for skip-gram and CBOW with negative sampling or hierarchical softmax.
#pragma once

#include <cstdint>

namespace fastnn {

constexpr int32_t kNoRow = -1;
constexpr int64_t kRowAlignment = 16;

// The fields are those of WordTraining in word_kernels.py, which describes them.
struct WordTraining {
  float* inputs;
  float* outputs;
  int64_t words, width;
  const uint32_t* keep;
  const int32_t* table;
  int negative, window;
  bool cbow;
  int group;
  int64_t frozen;
};

struct WordLoss {
  double sum = 0;
  int64_t predictions = 0;
};

// rows: (count), sentences ended by kNoRow. With hogwild, all threads update the weights without locks.
WordLoss train_words(const WordTraining& model, const int32_t* rows, int64_t count, float first_rate,
                     float last_rate, uint32_t seed, bool hogwild);

}  // namespace fastnn
