#pragma once

#include "net/proxy/context.hpp"
#include "net/proxy/http_call.hpp"

namespace troupe::net {

/// Gathers a request's body, hands the request to the ledger or to its key, and passes its answer
/// on. One object serves many requests in turn.
class ledger_relay {
public:
  ledger_relay(thread_context& context, http_call& client) : context_{context}, client_{client} {}

  void start(std::unique_ptr<ledger_request> request, io_handler& owner, time_point now);
  void advance(time_point now);
  /// Once the client has taken the answer.
  void release() { memory_.reset(); }

  [[nodiscard]] bool is_running() const { return inbox_ != nullptr; }
  [[nodiscard]] time_point deadline() const { return is_running() ? deadline_ : never; }

private:
  /// Receives the ledger's answer, on our thread.
  struct inbox {
    io_handler* owner = nullptr;
    std::optional<answer> reply;
    std::optional<call_result> result; ///< Of a turn.
  };

  /// An answer if the body is refused.
  [[nodiscard]] std::optional<answer> gather();
  void submit(time_point now);
  /// Returns the way to fill that part of the inbox, from any thread.
  template <class Reply>
  [[nodiscard]] std::function<void(Reply)> delivery_to(std::optional<Reply> inbox::*part) const;
  void pass_on(const call_result& result);
  void end(const answer& reply);

  thread_context& context_;
  http_call& client_;
  std::unique_ptr<ledger_request> request_; ///< Until the ledger has it.
  std::shared_ptr<inbox> inbox_;
  std::shared_ptr<body_budget::share> memory_;
  time_point deadline_;
  call_id turn_ = 0; ///< While the client waits for one.
};

} // namespace troupe::net
