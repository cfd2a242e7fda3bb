#include "bindings/bind.h"

PYBIND11_MODULE(MODULE_NAME, m) {
  fastnn::bind_runtime(m);
  fastnn::bind_words(m);
}
