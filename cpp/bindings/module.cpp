#include "bindings/bind.h"

PYBIND11_MODULE(MODULE_NAME, m) {
  fastnn::bind_exit();
  fastnn::bind_runtime(m);
  fastnn::bind_linear(m);
  fastnn::bind_attention(m);
  fastnn::bind_rows(m);
  fastnn::bind_optimisers(m);
  fastnn::bind_sequences(m);
  fastnn::bind_words(m);
}
