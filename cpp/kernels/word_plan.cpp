#include "kernels/word_plan.h"

#include <algorithm>
#include <cmath>

#include "runtime/random.h"

namespace fastnn {
namespace {

constexpr int kBusyWords = 128;
constexpr int kBusyNodes = 512;
// CBOW does little arithmetic for each row that it fetches, so neighbours share their noise words.
constexpr int kCbowNoiseSharing = 4;

int32_t* draw_noise(const WordTraining& model, int32_t row, uint32_t key, int32_t* out) {
  *out++ = 2 * row + 1;
  for (int k = 0; k < model.negative; ++k) {
    const uint64_t draw = uint64_t{mix32(key + k)} * model.words;  // a row, and 32 bits of fraction
    const int32_t column = draw >> 32, *entry = model.table + 2 * column;
    const int32_t stays = -(static_cast<int32_t>(static_cast<uint32_t>(draw) >> 1) < entry[0]);
    const int32_t noise = (column & stays) | (entry[1] & ~stays);  // a branch would be a coin toss
    if (noise != row) *out++ = 2 * noise;
  }
  return out;
}

}  // namespace

void WeightRows::open(float* shared, int64_t width, int32_t first_busy, int32_t busy, bool copy) {
  bases_[0] = shared;
  bases_[1] = copy ? copies_.reserve<float>(2 * busy * width) : shared + first_busy * width;
  originals_ = copy ? bases_[1] + busy * width : nullptr;
  width_ = width;
  first_busy_ = first_busy;
  busy_ = busy;
  uses_.assign(busy + 64, 0);
}

void WeightRows::copy_used_rows() {
  for (int64_t slot = 0; originals_ && slot < busy_; ++slot) {
    if (!uses_[slot]) continue;
    std::copy_n(bases_[0] + (first_busy_ + slot) * width_, width_, originals_ + slot * width_);
    std::copy_n(originals_ + slot * width_, width_, bases_[1] + slot * width_);
  }
}

void WeightRows::merge(float pull, int threads) {
  for (int64_t slot = 0; originals_ && slot < busy_; ++slot) {
    if (!uses_[slot]) continue;
    // The other threads are making the same correction. Together they must not overshoot.
    const float weight = 1 / std::max(1.0f, threads * -std::expm1(-pull * uses_[slot]));
    float* shared = bases_[0] + (first_busy_ + slot) * width_;
    const float *ours = bases_[1] + slot * width_, *original = originals_ + slot * width_;
    for (int64_t i = 0; i < width_; ++i) shared[i] += weight * (ours[i] - original[i]);
  }
}

void WordPlan::draw(const WordTraining& model, const int32_t* rows, int count, uint32_t seed,
                    bool copy_busy_rows) {
  subsample(model, rows, count, seed);
  choose_decisions(model, seed);
  // Frequent words come first, and the nodes near the root of the tree last.
  const int32_t busy = std::min<int64_t>(model.negative ? kBusyWords : kBusyNodes, model.words);
  output_rows.open(model.outputs, model.width, model.negative ? 0 : model.words - busy, busy, copy_busy_rows);
  input_rows.open(model.inputs, model.width, 0, std::min<int64_t>(kBusyWords, model.words), copy_busy_rows);
  locate_rows(model);
  output_rows.copy_used_rows();
  input_rows.copy_used_rows();
}

void WordPlan::subsample(const WordTraining& model, const int32_t* rows, int count, uint32_t seed) {
  centres.resize(count);
  int kept = 0;
  for (int at = 0; at < count; ++at) {
    const int first = kept;
    for (; at < count && rows[at] != kNoRow; ++at) {
      centres[kept].row = rows[at];
      centres[kept].position = at;
      kept += mix32(seed + at) <= model.keep[rows[at]];
    }
    for (int i = first; i < kept; ++i) {
      const int reach = 1 + (uint64_t{mix32(mix32(seed + centres[i].position) + 1)} * model.window >> 32);
      centres[i].first = std::max(first, i - reach);
      centres[i].last = std::min(kept - 1, i + reach);
    }
  }
  centres.resize(kept);
}

void WordPlan::choose_decisions(const WordTraining& model, uint32_t seed) {
  decisions.resize(model.negative ? centres.size() * (model.negative + 1) : 0);
  int32_t end = 0;
  most_decisions = 0;
  for (Centre& centre : centres) {
    centre.decisions_begin = end;
    if (model.negative) {
      const int drawn_at =
          model.cbow ? centre.position / kCbowNoiseSharing * kCbowNoiseSharing : centre.position;
      end = draw_noise(model, centre.row, mix32(seed + drawn_at) + 2, &decisions[end]) - decisions.data();
    } else {
      for (int32_t step = model.table[2 * centre.row]; step != kNoRow; step = model.table[step | 1]) {
        decisions.push_back(step);
      }
      end = decisions.size();
    }
    centre.decisions_end = end;
    most_decisions = std::max(most_decisions, end - centre.decisions_begin);
  }
}

void WordPlan::locate_rows(const WordTraining& model) {
  const int count = centres.size();
  inputs.resize(count);
  outputs.resize(decisions.size());
  fetches.resize(count + decisions.size());
  for (int i = 0; i < count; ++i) inputs[i] = input_rows.use(centres[i].row);
  int fetched = 0;
  for (int i = 0; i < count; ++i) {
    const int entering = std::min(i + model.window, count - 1);
    fetches[fetched] = inputs[entering];
    fetched += !input_rows.is_busy(centres[entering].row);
    for (int k = centres[i].decisions_begin, end = centres[i].decisions_end; k < end; ++k) {
      const int32_t row = decisions[k] >> 1;
      fetches[fetched] = outputs[k] = output_rows.use(row);
      fetched += !output_rows.is_busy(row);
    }
    centres[i].fetches_end = fetched;
  }
}

}  // namespace fastnn
