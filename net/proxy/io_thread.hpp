#pragma once

#include "net/proxy/exchange.hpp"
#include "net/proxy/http2_connection.hpp"
#include "net/proxy/trigger_call.hpp"

#include <atomic>
#include <list>
#include <thread>
#include <unordered_map>

namespace troupe::net {

class io_thread;

/// What a connection needs only while it has a request. Keeping it apart keeps idle ones small.
struct request_state {
  explicit request_state(thread_context& context)
      : client{context.config.clients, context.config.router}, handler{context, client} {}

  exchange client;
  request_handler handler;
};

/// One client's connection. In HTTP/1 it serves requests one after another, so pipelined ones wait
/// their turn.
class connection final : public io_handler {
public:
  connection(io_thread& home, file_descriptor socket, caller from);

  void wake() override;

  /// Closes the connection only after a short idle time, since a request may be on its way.
  void wind_down(time_point now);

  std::list<connection>::iterator place; ///< In its thread's list.

private:
  /// Returns whether the connection goes on.
  [[nodiscard]] bool advance(time_point now);

  /// Returns whether a request is still open.
  [[nodiscard]] bool serve_http1(time_point now);
  [[nodiscard]] bool turns_to_http2() const;
  void begin_closing(time_point now);

  io_thread& home_;
  channel socket_;
  wake_timer timer_;
  caller from_;
  std::unique_ptr<request_state> request_;
  std::unique_ptr<http2_connection> http2_;
  time_point idle_until_;
  time_point last_close_; ///< Of HTTP/2, for a client that is still taking our output.
  bool is_new_ = true;    ///< No request has ended yet.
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

  void adopt(file_descriptor socket, listener_kind by);
  void place_call(function_call wanted, call_service::listener then);
  void withdraw(call_id id);
  void begin_leaving();
  void drain(duration idle_grace, bool has_successor);

  /// Ends the thread. The connections that remain are closed by the destructor.
  void stop();

  // From this thread.

  [[nodiscard]] thread_context& context() { return context_; }
  [[nodiscard]] spares<request_state>& spare_states() { return spare_states_; }
  [[nodiscard]] spares<http2_stream>& spare_streams() { return spare_streams_; }
  void close(connection& ended);

private:
  void accept(file_descriptor socket, caller from);
  void start_call(function_call&& wanted, call_service::listener then);

  thread_context context_;
  std::atomic<std::size_t>& open_connections_;
  spares<request_state> spare_states_{context_};
  spares<http2_stream> spare_streams_{context_};
  std::list<connection> connections_;
  std::unordered_map<call_id, trigger_call> trigger_calls_;
  std::thread thread_;
};

} // namespace troupe::net
