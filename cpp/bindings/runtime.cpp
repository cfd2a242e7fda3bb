#include "bindings/arrays.h"
#include "bindings/bind.h"
#include "runtime/parallel.h"

namespace fastnn {
namespace {

// Best last. Each test covers every flag that CMakeLists.txt gives that module.
std::vector<std::string> supported_instruction_sets() {
  std::vector<std::string> sets{"baseline"};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512vnni")) {
    sets.push_back("avx512");
  }
#endif
  return sets;
}

}  // namespace

void bind_runtime(py::module_& m) {
  m.def("supported_instruction_sets", supported_instruction_sets);
  m.def("release_idle_memory", release_idle_blocks);
  m.def("set_threads", [](int count) {
    require(count >= 1, "the number of threads must be at least 1");
    set_thread_count(count);
  });
}

}  // namespace fastnn
