#include "kernels/linear.h"

#include <numeric>

#include "kernels/elementwise.h"
#include "kernels/gemm.h"

namespace fastnn {
namespace {

// A block of packed rows stays in the second-level cache while the weights stream past it.
constexpr int64_t kBlockBytes = kLanes == 16 ? 400 << 10 : 200 << 10;
// Products with fewer vector multiplications than this are not worth a second thread.
constexpr int64_t kSmallProduct = 16384;

// Rows are split first. Columns are split only to occupy threads that are left over, since each part
// packs the same rows again.
struct Plan {
  int64_t row_blocks, column_parts;

  Plan(int64_t rows, const Panels& weights) {
    const int64_t row_panels = ceil_div(rows, kLanes),
                  columns = ceil_div(panel_count(weights), weights.kernel->tile_panels);
    const int64_t work = rows * weights.floats() / kLanes;
    const int64_t threads = std::clamp<int64_t>(2 * work / kSmallProduct, 1, thread_count());
    const int64_t fitting = std::max<int64_t>(2, kBlockBytes / (weights.stride() * sizeof(Vec)));
    row_blocks = ceil_div(row_panels, fitting);
    // Whichever operand is the smaller is the one for several threads to read.
    if (row_blocks >= threads || rows >= weights.count / 2) {
      row_blocks = std::min(round_up(row_blocks, threads), ceil_div(rows, kTileRows));
    }
    column_parts = std::min(columns, row_blocks < threads ? threads / std::gcd(row_blocks, threads) : 1);
  }
};

// The start of part `index`, when `total` is cut into nearly equal parts at multiples of `unit`.
int64_t boundary(int64_t total, int64_t unit, int64_t parts, int64_t index) {
  return std::min(total, ceil_div(total, unit) * index / parts * unit);
}

template <Activation kKind>
void finish_tile(const Tile& tile, const Epilogue epilogue, int64_t first_row, int64_t width, float* out) {
  const int64_t first = first_row + tile.row, rows = tile.rows;
  const int64_t start = tile.panel * kLanes, columns = std::min<int64_t>(tile.panels * kLanes, width - start);
  for_lanes(columns, [&](int64_t c, int n) __attribute__((always_inline)) {
    for (int r = 0; r < rows; ++r) {
      const Vec y = finish<kKind>(epilogue, tile.sums[r][c / kLanes], first + r, start + c, n, width);
      store(out + (first + r) * width + start + c, y, n);
    }
  });
}

}  // namespace

void linear(const Lines& x, const Panels& weights, const Epilogue& epilogue, float* out) {
  const int64_t width = weights.count;
  if (x.count == 0 || width == 0) return;
  decltype(&finish_tile<Activation::identity>) finish_any = nullptr;
  with_activation(epilogue.activation, [&](auto kind) { finish_any = finish_tile<kind()>; });

  const Plan plan(x.count, weights);
  parallel_for(plan.row_blocks * plan.column_parts, [&](int64_t task) {
    const int64_t block = task / plan.column_parts, part = task % plan.column_parts;
    const int64_t first_row = boundary(x.count, kTileRows, plan.row_blocks, block);
    const int64_t rows = boundary(x.count, kTileRows, plan.row_blocks, block + 1) - first_row;
    thread_local Scratch scratch;
    const Panels inputs = packed(scratch, x.slice(first_row, rows), weights.kernel);

    const auto fetch_targets = [&](const Tile& tile) {
      const float* targets[] = {out, epilogue.residual, epilogue.pre_activation};
      for (const float* target : targets) {
        for (int r = 0; target && r < tile.rows; ++r) {
          const float* start = target + (first_row + tile.row + r) * width + tile.panel * kLanes;
          for (size_t line = 0; line < tile.panels * sizeof(Vec); line += 64) prefetch_far(start, line);
        }
      }
    };
    gemm(inputs, weights,
         boundary(panel_count(weights), weights.kernel->tile_panels, plan.column_parts, part),
         boundary(panel_count(weights), weights.kernel->tile_panels, plan.column_parts, part + 1),
         fetch_targets, [&](const Tile& tile) { finish_any(tile, epilogue, first_row, width, out); });
  });
}

void stacked_products(const Stack& left, const Stack& right, int64_t count, float* out) {
  const int64_t rows = left.first.count, width = right.first.count, depth = left.first.depth;
  if (count < thread_count() &&
      rows * width * depth >= kSmallProduct * kLanes) {  // the threads share each one
    Scratch scratch;
    const Panels weights = reserve_panels(scratch, float_kernel(), width, depth);
    for (int64_t i = 0; i < count; ++i) {
      pack_in_parallel(right[i], weights, Side::right);
      linear(left[i], weights, Epilogue{}, out + i * rows * width);
    }
    return;
  }
  parallel_rows(count, rows * width * ceil_div(depth, kLanes), [&](int64_t i) {
    thread_local Scratch left_scratch, right_scratch;
    gemm(packed(left_scratch, left[i]), packed(right_scratch, right[i]),
         [=](int64_t r, int64_t c, Vec x, int n) { store(out + (i * rows + r) * width + c, x, n); });
  });
}

}  // namespace fastnn
