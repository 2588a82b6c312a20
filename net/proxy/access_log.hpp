#pragma once

#include "base/batch_writer.hpp"
#include "net/proxy/incoming_call.hpp"

namespace troupe::net {

/// A line of JSON for each request. Lines are dropped rather than have a call wait.
class access_log {
public:
  static constexpr std::size_t max_unwritten_bytes = 4U << 20U;

  /// `-` is the standard output. A file that is moved away is begun anew. Throws if it cannot open.
  explicit access_log(const std::string& path);

  /// For any thread.
  void add(const incoming_call& ended, std::string_view client, std::string_view function,
           time_point now);

  [[nodiscard]] std::uint64_t dropped_lines() const { return lines_.dropped(); }

private:
  batch_writer lines_;
};

} // namespace troupe::net
