#include "bindings/arrays.h"
#include "bindings/bind.h"
#include "runtime/budget.h"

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
  m.def("set_threads", [](int count, bool dynamic, const std::vector<int>& places) {
    require(count >= 1 && count <= kMaxThreads, "the number of threads is out of range");
    set_budget(count, dynamic, places);
  });
  m.def("available_threads", available_threads);
  m.def("enter_stream", enter_stream);
  m.def("leave_stream", leave_stream);
}

}  // namespace fastnn
