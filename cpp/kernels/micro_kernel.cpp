#include "kernels/micro_kernel.h"

#include <atomic>

#include "kernels/isa.h"

namespace fastnn {
namespace {

std::atomic<const char*> forced_variant{nullptr};

}  // namespace

const MicroKernel& micro_kernel(Precision precision) {
  const char* forced = forced_variant.load(std::memory_order_relaxed);
  const char* wanted = forced ? forced : default_variant();
  const MicroKernel* found = nullptr;
  for (const MicroKernel& kernel : kMicroKernels) {
    if (kernel.precision == precision && (!found || std::strcmp(kernel.variant(), wanted) == 0))
      found = &kernel;
  }
  return *found;
}

std::vector<std::string> gemm_variants() {
  std::vector<std::string> names{default_variant()};
  for (const MicroKernel& kernel : kMicroKernels) {
    if (std::count(names.begin(), names.end(), kernel.variant()) == 0) names.push_back(kernel.variant());
  }
  return names;
}

void use_gemm_variant(const std::string& name) {
  for (const MicroKernel& kernel : kMicroKernels) {
    if (name == kernel.variant()) forced_variant = kernel.variant();
  }
}

}  // namespace fastnn
