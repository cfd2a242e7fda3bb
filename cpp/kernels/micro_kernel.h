// A micro-kernel is the innermost loop of the matrix product (GEMM), which sums one tile in registers.
// Each instruction set describes its own in kernels/isa/, and gemm.cpp builds the loops from that.
#pragma once

#include <string>
#include <vector>

namespace fastnn {

enum class Precision { float32, int16, int8 };

// What a micro-kernel needs of its packed operands.
enum class Packing {
  plain,
  winograd,       // int16 steps in threes, with each line's own term of Winograd's identity: see gemm.cpp
  unsigned_left,  // int8 with 128 added on the left, for an instruction that takes one side unsigned
};

constexpr int kWinogradSteps = 3;

struct MicroKernel {
  Precision precision;
  Packing packing;
  int tile_panels;  // the width of a tile, in panels of the right operand

  int steps_at_once() const { return packing == Packing::winograd ? kWinogradSteps : 1; }
  const char* variant() const { return packing == Packing::winograd ? "winograd" : "plain"; }
};

// The micro-kernel that matrices of this precision are packed for from now on.
const MicroKernel& micro_kernel(Precision precision);

// The variants of this instruction set, the default for this processor first. All give the same bits.
std::vector<std::string> gemm_variants();

// Prefers one of those at each precision that has it. Matrices that are packed keep their micro-kernel.
void use_gemm_variant(const std::string& name);

}  // namespace fastnn
