#include "bindings/arrays.h"
#include "bindings/bind.h"
#include "runtime/budget.h"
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

struct Stream {
  py::object call, result;
  std::exception_ptr failure;

  // Plain calls, so that nothing on the stack holds a Python object if the interpreter ends this thread.
  static void run(void* erased) {
    Stream& self = *static_cast<Stream*>(erased);
    self.result = py::reinterpret_steal<py::object>(PyObject_CallNoArgs(self.call.ptr()));
    if (!self.result) self.failure = std::make_exception_ptr(py::error_already_set());
  }
};

// Python calls as the tasks of one parallel loop. The workers are awake and on cores of their own, which
// threads started from Python would not be. Each call's kernels get an even share of the other workers.
py::list run_streams(const std::vector<py::object>& calls) {
  std::vector<Stream> streams;
  for (const py::object& call : calls) streams.push_back({call, {}, {}});
  without_gil([&] {
    parallel_for(streams.size(), [&](int64_t i) {
      const KernelScope scope;
      run_with_gil(Stream::run, &streams[i]);
      if (streams[i].failure) std::rethrow_exception(streams[i].failure);
    });
  });
  py::list results;
  for (const Stream& stream : streams) results.append(stream.result);
  return results;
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
  m.def("run_streams", run_streams);
  m.def("enter_stream", enter_stream);
  m.def("leave_stream", leave_stream);
}

}  // namespace fastnn
