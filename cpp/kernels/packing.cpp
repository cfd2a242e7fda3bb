#include "kernels/panels.h"
#include "kernels/quantise.h"

namespace fastnn {
namespace {

// Lines that lie along memory: transposed a square at a time.
void gather_rows(const Lines& lines, Vec* out, int64_t stride) {
  for (int64_t first = 0; first < lines.count; first += kLanes, out += stride) {
    const int live = live_lanes(lines.count - first);
    const float* rows[kLanes];
    for (int i = 0; i < kLanes; ++i)
      rows[i] = lines.data + (first + std::min(i, live - 1)) * lines.line_stride;
    const bool dense = lines.line_stride == lines.depth;
    const auto kept = lane_numbers() < live;
    for_lanes(lines.depth, [&](int64_t k, int n) __attribute__((always_inline)) {
      Vec square[kLanes];
      for (int i = 0; i < kLanes; ++i) {
        square[i] = load(rows[i] + k, n);
        // The next panel's rows: where they follow one another, in the order of memory.
        prefetch_far(dense ? rows[0] : rows[i],
                     (kLanes * lines.line_stride + (dense ? (k + i) * kLanes : k)) * sizeof(float));
      }
      transpose(square);
      for (int i = 0; i < n; ++i) out[k + i] = kept ? square[i] : Vec{};
    });
  }
}

// Lines that lie across memory: each step reads a short run, far from the last.
void gather_columns(const Lines& lines, Vec* out, int64_t stride) {
  constexpr int kStepsAhead = 12;
  const int64_t ahead = kStepsAhead * lines.depth_stride;
  for (int64_t k = 0; k < lines.depth; ++k) {
    const float* run = lines.data + k * lines.depth_stride;
    for_lanes(lines.count, [&](int64_t line, int n) {
      prefetch(run + line, ahead * sizeof(float));
      out[line / kLanes * stride + k] = load(run + line, n);
    });
  }
}

// How many lines to gather at once: long runs for memory, but few enough to stay in the cache.
int64_t group_size(const Lines& lines) {
  if (lines.depth_stride == 1) return kLanes;
  return std::clamp<int64_t>(65536 / std::max<int64_t>(lines.depth, 1) / 32 * 32, 32, 128);
}

void pack_group(const Lines& lines, const Panels& out, int64_t first, int64_t size, Side side) {
  const Lines group = lines.slice(first, std::min(size, lines.count - first));
  if (out.kernel->precision == Precision::float32)
    return gather(group, panel(out, first / kLanes), out.stride());

  thread_local Scratch scratch;
  const Panels floats = reserve_unrounded(scratch, out.kernel, group.count, group.depth);
  gather(group, panel(floats, 0), floats.stride());
  quantise(floats, out, first / kLanes, side);
}

}  // namespace

Panels::Panels(const MicroKernel* wanted, int64_t count, int64_t depth)
    : data(nullptr),
      kernel(depth > kMaxIntegerDepth ? float_kernel() : wanted),
      count(count),
      depth(depth),
      steps(depth) {
  if (kernel->precision == Precision::int16) steps = round_up(depth, kSpread * kernel->steps_at_once()) / 2;
  if (kernel->precision == Precision::int8) steps = round_up(depth, kRotation) / 4;
}

int64_t Panels::floats() const { return panel_count(*this) * stride() * kLanes; }

void gather(const Lines& lines, Vec* out, int64_t stride) {
  (lines.depth_stride == 1 ? gather_rows : gather_columns)(lines, out, stride);
}

void quantise(const Panels& floats, const Panels& out, int64_t first, Side side) {
  const auto round = out.kernel->precision == Precision::int16 ? quantise_int16 : quantise_int8;
  for (int64_t s = 0; s < panel_count(floats); ++s) {
    Vec* values = panel(floats, s);
    for (int64_t k = floats.depth; k < floats.steps; ++k) values[k] = Vec{};
    round(values, out.steps, panel(out, first + s), out.kernel->packing, side);
  }
}

void pack(const Lines& lines, const Panels& out, Side side) {
  for (int64_t first = 0; first < lines.count; first += group_size(lines))
    pack_group(lines, out, first, group_size(lines), side);
}

void pack_in_parallel(const Lines& lines, const Panels& out, Side side) {
  if (lines.count == 0) return;
  // Groups shrink until every thread gets as many.
  const int64_t groups = round_up(ceil_div(lines.count, group_size(lines)), thread_count());
  const int64_t group = round_up(ceil_div(lines.count, groups), kLanes);
  parallel_rows(ceil_div(lines.count, group), group * lines.depth,
                [&](int64_t i) { pack_group(lines, out, i * group, group, side); });
}

}  // namespace fastnn
