#pragma once

#include "net/proxy/call.hpp"
#include "net/proxy/inside_calls.hpp"

#include <atomic>
#include <list>
#include <thread>

namespace troupe::net {

class io_thread;

/// What a connection needs only while it has a request. Keeping it apart keeps idle ones small.
struct request_state {
  explicit request_state(thread_context& context)
      : client{context.config.clients}, backend{context, client} {}

  exchange client;
  call backend;
  bool routed = false;
  std::string function; ///< Only for the access log.
};

/// One client's connection. It serves requests one after another, so pipelined ones wait their
/// turn.
class connection final : public sleeper {
public:
  connection(io_thread& home, file_descriptor socket, caller from);

  void wake() override;

  /// Closes it once it has been idle for a moment, since a request may be on its way.
  void wind_down(time_point now);

  std::list<connection>::iterator place; ///< In its thread's list.

private:
  /// Returns whether the connection goes on.
  [[nodiscard]] bool advance(time_point now);

  void serve(time_point now);
  void route(time_point now);
  void log_request(time_point now);

  io_thread& home_;
  channel socket_;
  wake_timer timer_;
  caller from_;
  std::unique_ptr<request_state> request_;
  time_point idle_until_;
  bool closing_ = false;
};

/// A thread with its own event loop and its own connections.
class io_thread {
public:
  /// `open_connections` is counted down as connections end.
  io_thread(const server_config& config, dispatch::traffic_meter& meter,
            std::atomic<std::size_t>& open_connections);
  io_thread(const io_thread&) = delete;
  io_thread& operator=(const io_thread&) = delete;
  ~io_thread();

  // From any thread.

  void adopt(file_descriptor socket, bool is_admin);
  void place_call(function_call wanted, call_service::listener then);
  void withdraw(call_id id);
  void begin_leaving();
  void drain();

  /// Ends the thread. The connections that remain are closed by the destructor.
  void stop();

  // From this thread.

  [[nodiscard]] thread_context& context() { return context_; }
  [[nodiscard]] std::unique_ptr<request_state> take_request_state();
  void give_back(std::unique_ptr<request_state> state);
  void close(connection& ended);

private:
  void accept(file_descriptor socket, caller from);

  thread_context context_;
  std::atomic<std::size_t>& open_connections_;
  std::vector<std::unique_ptr<request_state>> spare_states_;
  std::list<connection> connections_;
  inside_calls inside_calls_;
  std::thread thread_;
};

} // namespace troupe::net
