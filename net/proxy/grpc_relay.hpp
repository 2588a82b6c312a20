#pragma once

#include "net/proxy/relay.hpp"

namespace troupe::net {

/// The relay for a worker that is spoken to in HTTP/2. A connection carries one call at a time, as
/// in HTTP/1, so slots and idle connections work alike, and closing it cancels just that call.
class grpc_relay final : public relay {
public:
  void start(incoming_call& client, backend_connection backend) override;
  [[nodiscard]] status advance(time_point now) override;
  std::optional<backend_connection> finish() override;
  [[nodiscard]] bool may_be_in_wrong_protocol() const override { return true; }

private:
  void send_request();
  [[nodiscard]] status pass_response(time_point now);

  std::shared_ptr<grpc_session> session_;
  bool request_queued_ = false;
};

} // namespace troupe::net
