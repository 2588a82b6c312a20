#pragma once

#include "net/proxy/call_record.hpp"
#include "net/proxy/context.hpp"
#include "net/proxy/relay.hpp"

namespace troupe::net {

/// Gets one request to a function: a slot, a connection, attempts and deadlines.
/// One object serves many calls in turn.
class call {
public:
  call(thread_context& context, exchange& client)
      : context_{context}, client_{client}, record_{context.traffic, client} {}
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call();

  /// The head to forward, to be filled before a start.
  [[nodiscard]] std::string& head() { return head_; }

  /// `route` is the path of the trigger that it came by, if any.
  void start(dispatch::board_ptr board, std::string_view route, sleeper& owner, const caller& from,
             time_point now);

  /// The management API is a backend too, but needs no slot and has no deadline.
  void start_api(sleeper& owner);

  void advance(time_point now);

  /// It may outlast the client: a slot is free only once its worker has answered.
  [[nodiscard]] bool is_running() const { return phase_ != phase::idle; }
  [[nodiscard]] time_point deadline() const;

private:
  enum class phase : std::uint8_t { idle, gathering, waiting, pausing, connecting, relaying };

  /// Where the board's answer lands, on our thread. A call that gives up lets go of it.
  struct inbox {
    sleeper* owner = nullptr;
    dispatch::ticket ticket = 0;
    std::optional<dispatch::slot_or_failure> answer;
  };

  [[nodiscard]] const round_tripper_settings& settings() const {
    return context_.config.router.round_tripper;
  }

  [[nodiscard]] bool body_is_worth_awaiting() const;
  void acquire(time_point now);
  void await_slot(time_point now);
  void leave_queue();
  void connect(time_point now);
  void run_relay(time_point now);
  void connect_failed(int cause, time_point now);
  [[nodiscard]] std::pair<time_point, call_error> time_limit() const;
  void time_out(call_error limit, time_point now);
  void fail(call_error what, std::string_view detail, time_point now, worker_health health);
  void end(time_point now, worker_health health);

  thread_context& context_;
  exchange& client_;
  sleeper* owner_ = nullptr;
  inside_call* inside_ = nullptr;
  std::string head_;
  relay relay_;
  call_record record_;
  dispatch::board_ptr board_;
  dispatch::slot slot_;
  std::shared_ptr<inbox> inbox_;
  phase phase_ = phase::idle;
  bool explains_errors_ = false;
  bool is_reused_ = false; ///< The attempt runs on a kept-alive connection.
  unsigned attempts_ = 0;
  unsigned connect_timeouts_ = 0;
  duration delay_{};

  time_point phase_ends_ = never; ///< While relaying, set only to wind down a cut upload.
  time_point sent_at_;
};

} // namespace troupe::net
