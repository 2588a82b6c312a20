#pragma once

#include "base/histogram.hpp"

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace troupe::api {

/// Label names with their values, as they stand between a sample's braces.
class labels {
public:
  labels() = default;
  labels(std::string_view name, std::string_view value) { add(name, value); }

  [[nodiscard]] labels with(std::string_view name, std::string_view value) const {
    auto more = *this;
    more.add(name, value);
    return more;
  }

  [[nodiscard]] const std::string& text() const { return text_; }

  auto operator<=>(const labels&) const = default;

private:
  void add(std::string_view name, std::string_view value);

  std::string text_;
};

/// Writes Prometheus' text format piece by piece, so that a large node never holds all of it.
class exposition {
public:
  explicit exposition(std::function<void(std::string_view)> sink) : sink_{std::move(sink)} {}

  // Each begins a metric family for the samples that follow. An empty family is left out.
  exposition& counter(std::string_view name, std::string_view help) {
    return begin(name, "counter", help);
  }
  exposition& gauge(std::string_view name, std::string_view help) {
    return begin(name, "gauge", help);
  }
  exposition& histograms(std::string_view name, std::string_view help) {
    return begin(name, "histogram", help);
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  void add(const labels& of, Number value) {
    write("", of, static_cast<double>(value));
  }

  /// An empty histogram is left out, since it would make a dashboard divide by zero.
  template <const auto& Bounds>
  void add(const labels& of, const histogram<Bounds>& value) {
    if (value.count() > 0)
      write_histogram(of, Bounds, value.counts, value.sum);
  }

  template <class Value>
  void add_all(const std::map<labels, Value>& samples) {
    for (const auto& [of, value] : samples)
      add(of, value);
  }

  void flush();

private:
  exposition& begin(std::string_view name, std::string_view type, std::string_view help);
  void write(std::string_view suffix, const labels& of, double value);
  void write_histogram(const labels& of, std::span<const double> bounds,
                       std::span<const std::uint64_t> counts, duration sum);

  std::function<void(std::string_view)> sink_;
  std::string name_;
  std::string heading_;                  ///< Held until the family's first sample.
  std::vector<std::string> bound_texts_; ///< The family's bucket bounds.
  std::string text_;
};

} // namespace troupe::api
