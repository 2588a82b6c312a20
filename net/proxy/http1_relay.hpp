#pragma once

#include "net/http/parser.hpp"
#include "net/proxy/relay.hpp"

namespace troupe::net {

class http1_relay final : public relay {
public:
  http1_relay();

  void start(incoming_call& client, backend_connection backend) override;
  [[nodiscard]] status advance(time_point now) override;
  std::optional<backend_connection> finish() override;
  [[nodiscard]] bool may_be_in_wrong_protocol() const override;

  [[nodiscard]] time_point deadline() const override { return std::min(give_up_at_, look_at_); }
  [[nodiscard]] bool is_websocket() const override { return websocket_ != nullptr; }

private:
  void queue_body();
  void send_request();
  status read_head();
  status read_body(time_point now);
  status pass_frames(time_point now);

  channel* websocket_ = nullptr; ///< The client's socket, after an upgrade.
  http_parser parser_;
  std::string piece_;
  std::size_t queued_ = 0; ///< Bytes of the client's body that we copied but may need again.
  std::uint64_t heard_ = 0;
  time_point give_up_at_ = never;
  time_point look_at_ = never;
  bool chunks_request_ = false;
  bool request_queued_ = false;
  bool request_cut_ = false;
  bool response_complete_ = false;
};

} // namespace troupe::net
