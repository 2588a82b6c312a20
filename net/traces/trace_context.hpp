#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::net {

/// A W3C `traceparent`.
struct trace_context {
  std::uint64_t trace_high = 0;
  std::uint64_t trace_low = 0;
  std::uint64_t span = 0;
  bool is_sampled = false;

  [[nodiscard]] static std::optional<trace_context> parse(std::string_view header);
  [[nodiscard]] std::string text() const;
};

/// One call's place in a trace.
struct call_trace {
  trace_context onward;          ///< For the function. Its span is that of the call to the worker.
  std::uint64_t own_span = 0;    ///< Around all that the router does.
  std::uint64_t caller_span = 0; ///< Zero if the trace begins here.
  std::string header;            ///< `onward` as text. Empty if the call is not traced.
};

} // namespace troupe::net
