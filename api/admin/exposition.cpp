#include "api/admin/exposition.hpp"

#include "base/text.hpp"

#include <cmath>
#include <utility>

namespace troupe::api {

namespace {

constexpr std::size_t piece_bytes = 65'536;

std::string text_of(double value) {
  std::array<char, 64> digits{};
  // Most values are whole numbers, which are much faster to format as integers.
  if (std::abs(value) < 1e18 && value == std::trunc(value))
    return {digits.begin(),
            std::to_chars(digits.begin(), digits.end(), static_cast<std::int64_t>(value)).ptr};
  return {digits.begin(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

} // namespace

void labels::add(std::string_view name, std::string_view value) {
  text_.append(text_.empty() ? "" : ",").append(name).append("=\"");
  for (const char c : valid_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n')
      text_ += '\\';
    text_ += c == '\n' ? 'n' : c;
  }
  text_ += '"';
}

exposition& exposition::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  bound_texts_.clear();
  heading_ = "# HELP " + name_ + ' ' + std::string{help} + "\n# TYPE " + name_ + ' ' +
             std::string{type} + '\n';
  return *this;
}

void exposition::write(std::string_view suffix, const labels& of, double value) {
  text_.append(std::exchange(heading_, {})).append(name_).append(suffix);
  if (!of.text().empty())
    text_.append("{").append(of.text()).append("}");
  text_.append(" ").append(text_of(value)).append("\n");
  if (text_.size() >= piece_bytes)
    flush();
}

void exposition::write_histogram(const labels& of, std::span<const double> bounds,
                                 std::span<const std::uint64_t> counts, duration sum) {
  // These lines are most of a scrape, so what they share is put together once.
  if (bound_texts_.empty()) {
    std::ranges::transform(bounds, std::back_inserter(bound_texts_), text_of);
    bound_texts_.emplace_back("+Inf");
  }
  const auto start = name_ + "_bucket{" + of.text() + (of.text().empty() ? "le=\"" : ",le=\"");
  text_ += std::exchange(heading_, {});
  double total = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    total += static_cast<double>(counts[i]);
    text_.append(start).append(bound_texts_.at(i)).append("\"} ").append(text_of(total)) += '\n';
  }
  write("_sum", of, std::chrono::duration<double>{sum}.count());
  write("_count", of, total);
}

void exposition::flush() {
  sink_(text_);
  text_.clear();
}

} // namespace troupe::api
