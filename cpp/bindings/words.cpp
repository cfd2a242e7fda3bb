#include "bindings/arrays.h"
#include "bindings/bind.h"

namespace fastnn {

void bind_words(py::module_&) {}

}  // namespace fastnn
