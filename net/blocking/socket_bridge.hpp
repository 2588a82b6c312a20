#pragma once

#include "net/blocking/byte_stream.hpp"

#include <array>
#include <optional>

namespace troupe::net {

/// Offers a stream as a Unix socket to which this process may connect once. libcurl 7.88 can use
/// neither a stream of ours nor a socket that is connected already.
class socket_bridge {
public:
  explicit socket_bridge(std::unique_ptr<byte_stream> tunnel);

  /// An abstract name, after an `@`.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Moves a piece in each direction, and returns whether there was any.
  [[nodiscard]] bool pump();

  /// Readable when `pump` may have work. Negative ones are not in use.
  [[nodiscard]] std::array<int, 2> descriptors() const;

  void set_limit(const wait_limit& limit) { tunnel_->set_limit(limit); }

private:
  void accept();

  std::unique_ptr<byte_stream> tunnel_;
  std::string name_;
  file_descriptor listener_;
  std::optional<socket_stream> client_;
  bool has_ended_ = false;
};

} // namespace troupe::net
