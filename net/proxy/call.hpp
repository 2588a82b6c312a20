#pragma once

#include "net/proxy/call_record.hpp"
#include "net/proxy/context.hpp"
#include "net/proxy/file_relay.hpp"
#include "net/proxy/forwarding.hpp"
#include "net/proxy/grpc_relay.hpp"
#include "net/proxy/http1_relay.hpp"

namespace troupe::net {

/// Gets one request to a function: a slot, a connection, attempts and deadlines; or its files.
/// One object serves many calls in turn.
class call {
public:
  call(thread_context& context, incoming_call& client)
      : context_{context}, client_{client},
        record_{context.traffic, context.config.traces.get(), client} {}
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call();

  /// The head to forward, to be filled before a start.
  [[nodiscard]] std::string& head() { return head_; }

  void start(dispatch::board_ptr board, const call_route& route, io_handler& owner, time_point now);

  /// The management API is a backend too, but needs no slot and has no deadline. With
  /// `ends_with_client`, it is not waited for once the client has left.
  void start_api(file_descriptor socket, io_handler& owner, bool ends_with_client);

  void advance(time_point now);

  /// Ends the call, and returns true, unless some of the request may have reached a worker.
  [[nodiscard]] bool withdraw(time_point now);

  /// A call may outlast its client: a slot is free only once its worker has answered.
  [[nodiscard]] bool is_running() const { return phase_ != phase::idle; }
  [[nodiscard]] time_point deadline() const;

private:
  enum class phase : std::uint8_t {
    idle,
    gathering,
    waiting,
    pausing,
    connecting,
    relaying,
    sending, ///< An answer that needs no worker.
  };

  /// Receives the board's answer, on our thread. A call that gives up drops its inbox.
  struct inbox {
    io_handler* owner = nullptr;
    dispatch::ticket ticket = 0;
    std::optional<dispatch::slot_or_failure> answer;
  };

  [[nodiscard]] const round_tripper_settings& settings() const {
    return context_.config.router.round_tripper;
  }

  [[nodiscard]] bool may_have_run() const {
    return phase_ == phase::connecting || phase_ == phase::relaying || phase_ == phase::sending;
  }
  [[nodiscard]] bool body_is_worth_awaiting() const;
  void acquire(time_point now);
  /// Returns the way to hand an answer to `await_slot`, from any thread.
  [[nodiscard]] std::function<void(dispatch::slot_or_failure)> open_inbox();
  void begin_waiting(time_point deadline, time_point now);
  void serve_files(const function_ptr& function, time_point deadline, time_point now);
  void send(const file_answer& answer, site_ptr files, time_point now);
  void refuse(const failure& why, time_point now);
  void await_slot(time_point now);
  void follow_successor(time_point now);
  void leave_queue();
  void connect(time_point now);
  void run_relay(time_point now);
  void connect_failed(int cause, time_point now);
  [[nodiscard]] std::pair<time_point, call_error> time_limit() const;
  void time_out(call_error limit, time_point now);
  void fail(call_error what, std::string_view detail, time_point now, worker_health health);
  void end(time_point now, worker_health health);

  thread_context& context_;
  incoming_call& client_;
  io_handler* owner_ = nullptr;

  std::string head_;
  call_route route_;
  http1_relay http1_;
  grpc_relay grpc_;
  relay* relay_ = &http1_;
  file_relay files_;
  call_record record_;
  dispatch::board_ptr board_;
  dispatch::board_ptr metered_board_; ///< The one that `record_` counts in, if no longer `board_`.
  dispatch::slot slot_;
  std::shared_ptr<inbox> inbox_;
  phase phase_ = phase::idle;

  bool is_reused_ = false; ///< The attempt runs on a kept-alive connection.
  bool ends_with_client_ = false;
  unsigned attempts_ = 0;
  unsigned connect_timeouts_ = 0;
  duration delay_{};

  time_point phase_ends_ = never; ///< While relaying, set only to wind down a cut upload.
  time_point sent_at_;
};

} // namespace troupe::net
