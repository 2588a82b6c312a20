#pragma once

#include "net/proxy/call.hpp"
#include "net/proxy/ledger_relay.hpp"

namespace troupe::net {

/// Takes a request from its head to its line in the access log, whichever version of HTTP brought
/// it. One object serves many requests in turn.
class request_handler {
public:
  request_handler(thread_context& context, http_call& client)
      : context_{context}, client_{client}, backend_{context, client}, ledger_{context, client} {}

  /// `from` and `owner` last until `end`.
  void begin(const caller& from, io_handler& owner);

  /// Does all that can be done now.
  void advance(time_point now);

  /// A call may outlast its client.
  [[nodiscard]] bool is_running() const { return backend_.is_running() || ledger_.is_running(); }

  /// When to call `advance` again even if nothing happens, apart from the client's deadline.
  [[nodiscard]] time_point deadline() const {
    return std::min({route_at_, backend_.deadline(), ledger_.deadline()});
  }

  void end(time_point now);

private:
  void route(time_point now);
  void advance_backend(time_point now);
  void start_api(api_caller who);

  thread_context& context_;
  http_call& client_;
  call backend_;
  ledger_relay ledger_;
  const caller* from_ = nullptr;
  io_handler* owner_ = nullptr;
  bool is_routed_ = false;
  std::shared_ptr<const access_policy> awaited_keys_;
  time_point route_at_ = never;
  std::string function_; ///< Only for the access log.
};

} // namespace troupe::net
