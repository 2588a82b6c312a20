#pragma once

#include "base/time.hpp"
#include "resources/methods.hpp"

#include <algorithm>

namespace troupe::dispatch {

/// One of `http_methods`, or `OTHER`: callers must not be able to make up labels.
[[nodiscard]] inline std::string_view method_label(std::string_view method) {
  const auto* known = std::find(http_methods.begin(), http_methods.end(), method);
  return known == http_methods.end() ? "OTHER" : *known;
}

/// How a call to a function ended.
struct call_outcome {
  int status = 0;
  duration latency{}; ///< Until the response's head, so that a stream does not count as slow.
  duration took{};
  std::optional<duration> waited = {}; ///< In the queue for a slot.
  bool is_error = false;               ///< We failed it, or the function did.

  // Fission's terms, if the function gave no answer. They view constants.
  std::string_view component = {};
  std::string_view reason = {};
};

} // namespace troupe::dispatch
