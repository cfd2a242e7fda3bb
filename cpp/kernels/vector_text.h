// The rows of word-vector files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fastnn {

struct ParsedVectors {
  std::string words;  // each followed by a line feed
  int64_t rows = 0;
  int64_t bytes = 0;
};

// Reads lines of a word and finite numbers until out, (rows, width), is full, or a line is wrong or
// unfinished. Blank lines are skipped.
ParsedVectors parse_text_vectors(std::string_view data, float* out, int64_t rows, int64_t width);

// The same for rows of a word, a space and raw float32, with or without a line feed between them.
ParsedVectors parse_binary_vectors(std::string_view data, float* out, int64_t rows, int64_t width);

// A line a row, of the shortest decimals that read back the same.
std::string format_rows(const float* matrix, int64_t rows, int64_t width);

}  // namespace fastnn
