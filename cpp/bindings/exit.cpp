// While the interpreter exits, it ends a daemon thread that asks for the GIL by unwinding its stack. C++ code
// that asks from a destructor, as NumPy's `unique` does, would then abort the process.
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <thread>

#include "bindings/bind.h"

namespace fastnn {
namespace {

std::thread::id exiting_thread;
std::terminate_handler earlier_handler;

[[noreturn]] void terminate_unless_daemon() {
  while (std::this_thread::get_id() != exiting_thread && !std::current_exception()) pause();
  if (earlier_handler) earlier_handler();
  std::abort();
}

void begin_exit() {
  exiting_thread = std::this_thread::get_id();
  earlier_handler = std::set_terminate(terminate_unless_daemon);
}

}  // namespace

void bind_exit() { pybind11::module_::import("atexit").attr("register")(pybind11::cpp_function(begin_exit)); }

}  // namespace fastnn
