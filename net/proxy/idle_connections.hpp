#pragma once

#include "messages/leases.hpp"
#include "net/io/open_sockets.hpp"
#include "net/proxy/relay.hpp"

#include <optional>
#include <unordered_map>
#include <vector>

namespace troupe::net {

/// One I/O thread's kept-alive connections to workers. They are filed by lease, never by address,
/// which another function's worker may get next.
///
/// A request written to a connection that the worker was just closing could not be sent again,
/// since it may have run. So we always close first, and look for the worker's close before reuse.
class idle_connections final : private io_handler {
public:
  idle_connections(event_loop& loop, std::size_t max_per_worker, open_sockets& load_connections);

  [[nodiscard]] std::optional<backend_connection> take(const lease& worker, bool is_http2,
                                                       time_point now);
  void keep(lease_id worker, backend_connection connection, time_point now);

private:
  struct kept {
    backend_connection connection;
    time_point expires;
  };

  void wake() override;

  event_loop& loop_;
  open_sockets& load_connections_;
  std::size_t max_per_worker_;
  std::size_t total_ = 0;
  std::unordered_map<lease_id, std::vector<kept>> by_worker_; ///< Each with its oldest first.
  wake_timer timer_;
};

} // namespace troupe::net
