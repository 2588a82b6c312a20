#pragma once

#include "net/proxy/context.hpp"
#include "net/proxy/http_call.hpp"

namespace troupe::net {

/// Gathers a request's body, hands the request to the ledger, and passes its answer on. One object
/// serves many requests in turn.
class ledger_relay {
public:
  ledger_relay(thread_context& context, http_call& client) : context_{context}, client_{client} {}

  void start(std::unique_ptr<ledger_request> request, io_handler& owner, time_point now);
  void advance(time_point now);

  [[nodiscard]] bool is_running() const { return inbox_ != nullptr; }
  [[nodiscard]] time_point deadline() const { return is_running() ? deadline_ : never; }

private:
  /// Receives the ledger's answer, on our thread.
  struct inbox {
    inbox(io_handler& waiting, std::atomic<std::size_t>& total) : owner{waiting}, all_held{total} {}
    inbox(const inbox&) = delete;
    inbox& operator=(const inbox&) = delete;
    ~inbox() { all_held -= held; }

    io_handler& owner;
    std::atomic<std::size_t>& all_held;
    std::size_t held = 0; ///< Its part of `all_held`.
    std::optional<answer> reply;
  };

  /// An answer if the body is refused.
  [[nodiscard]] std::optional<answer> gather();
  void submit(time_point now);
  void end(const answer& reply);

  thread_context& context_;
  http_call& client_;
  std::unique_ptr<ledger_request> request_; ///< Until the ledger has it.
  std::shared_ptr<inbox> inbox_;
  time_point deadline_;
};

} // namespace troupe::net
