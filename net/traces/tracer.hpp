#pragma once

#include "base/batch_writer.hpp"
#include "net/traces/trace_context.hpp"
#include "net/traces/trace_settings.hpp"

#include <random>
#include <span>
#include <variant>

namespace troupe::net {

struct trace_span {
  /// With OTLP's numbers.
  enum class kind : std::uint8_t { internal = 1, server = 2, client = 3 };
  using attribute = std::pair<std::string_view, std::variant<std::string_view, std::int64_t>>;

  std::string_view name;
  kind is = kind::internal;
  std::uint64_t id = 0;
  std::uint64_t parent = 0;
  time_point began;
  time_point ended;
  std::span<const attribute> attributes = {}; ///< One with an empty text is left out.
  std::string_view error = {};
};

/// Sends spans to a collector over OTLP, in batches. Safe to use from several threads.
class tracer {
public:
  explicit tracer(const trace_settings& settings);

  /// Joins the caller's trace if `trace_parent` is valid, and otherwise begins one.
  [[nodiscard]] call_trace begin(std::string_view trace_parent, std::mt19937_64& random) const;

  void add(const trace_context& trace, const trace_span& span);

  [[nodiscard]] std::uint64_t dropped_spans() const { return spans_.dropped(); }

private:
  double sampled_share_;
  bool follows_caller_;
  batch_writer spans_;
};

} // namespace troupe::net
