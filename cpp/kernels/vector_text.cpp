#include "kernels/vector_text.h"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <vector>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "runtime/parallel.h"

namespace fastnn {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return text;
}

bool parse_double(const char* begin, const char* end, double& value) {
#ifdef __cpp_lib_to_chars  // Apple's C++ library reads no floats
  const auto quick = std::from_chars(begin + (*begin == '+' && begin[1] != '-'), end, value);
  if (quick.ec != std::errc::result_out_of_range) return quick.ec == std::errc() && quick.ptr == end;
#endif
  // Slower, but it rounds what is too small to zero. The white space after each number stops it.
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", locale_t{});
  if (std::string_view(begin, end - begin).find_first_not_of("0123456789+-.eE") != std::string_view::npos)
    return false;
  char* stop = nullptr;
  value = strtod_l(begin, &stop, plain);
  return stop == end;
}

// Through double, as Python reads it: a number too small for float is then zero, not an error.
bool parse_number(const char* begin, const char* end, float& out) {
  double value = 0;
  const bool is_number = parse_double(begin, end, value);
  out = static_cast<float>(value);
  return is_number && std::isfinite(out);
}

// Reads from the right, since a word may have spaces in it. Returns the word; none if the line is wrong.
std::string_view parse_line(std::string_view line, float* out, int64_t width) {
  const char* const begin = line.data();
  const char* end = begin + line.size();
  for (int64_t column = width - 1; column >= 0; --column) {
    const char* start = end;
    while (start > begin && !is_blank(start[-1])) --start;
    if (start == begin || !parse_number(start, end, out[column])) return {};
    for (end = start; is_blank(end[-1]);) --end;
  }
  return line.substr(0, end - begin);
}

}  // namespace

ParsedVectors parse_text_vectors(std::string_view data, float* out, int64_t rows, int64_t width) {
  std::vector<std::string_view> lines;
  std::vector<int64_t> starts;
  size_t at = 0;
  for (size_t end; rows > 0 && (end = data.find('\n', at)) != data.npos; at = end + 1) {
    const std::string_view line = trim(data.substr(at, end - at));
    if (line.empty()) continue;
    lines.push_back(line);
    starts.push_back(at);
    --rows;
  }
  starts.push_back(at);
  parallel_rows(lines.size(), width,
                [&](int64_t i) { lines[i] = parse_line(lines[i], out + i * width, width); });

  ParsedVectors parsed;
  for (const std::string_view word : lines) {
    if (word.empty()) break;
    parsed.words.append(word).push_back('\n');
    ++parsed.rows;
  }
  parsed.bytes = starts[parsed.rows];
  return parsed;
}

ParsedVectors parse_binary_vectors(std::string_view data, float* out, int64_t rows, int64_t width) {
  const size_t row_bytes = width * sizeof(float);
  ParsedVectors parsed;
  std::vector<const char*> vectors;
  for (; parsed.rows < rows; ++parsed.rows) {
    const size_t space = data.find(' ', parsed.bytes);
    if (space == data.npos || data.size() - space <= row_bytes) break;
    std::remove_copy(&data[parsed.bytes], &data[space], std::back_inserter(parsed.words), '\n');
    parsed.words.push_back('\n');
    vectors.push_back(&data[space + 1]);
    parsed.bytes = space + 1 + row_bytes;
  }
  parallel_rows(parsed.rows, width, [&](int64_t i) { std::memcpy(out + i * width, vectors[i], row_bytes); });
  return parsed;
}

std::string format_rows(const float* matrix, int64_t rows, int64_t width) {
  std::string text;
  for (int64_t i = 0; i < rows * width; ++i) {
    char digits[32];
    text.append(digits, std::to_chars(std::begin(digits), std::end(digits), matrix[i]).ptr);
    text.push_back((i + 1) % width ? ' ' : '\n');
  }
  return text;
}

}  // namespace fastnn
