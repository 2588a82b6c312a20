#pragma once

#include "dispatch/route_table.hpp"
#include "net/http/head.hpp"
#include "net/proxy/answers.hpp"
#include "net/traces/trace_context.hpp"

namespace troupe::net {

class channel;

/// How much of a body is held at each step on its way, in either direction.
inline constexpr std::size_t body_window = 65'536;

inline constexpr std::size_t max_response_head = 262'144;

/// The status of a call whose caller left before its answer.
inline constexpr int caller_left = 499;

/// Why a call got no whole response from its function.
struct call_failure {
  call_error what;
  std::string_view detail = {};
  bool may_have_run = false; ///< Some of the request may have reached a worker.
};

/// A call as the router sees it, whichever protocol brought it: a head with any trace context, a
/// body that may still be coming, and the way back for a response or a `call_failure`.
///
/// The defaults suit a caller that brings its whole body, and neither stalls nor leaves.
class incoming_call {
public:
  incoming_call(const incoming_call&) = delete;
  incoming_call& operator=(const incoming_call&) = delete;

  // The request.

  [[nodiscard]] const message_head& request() const { return *head_; }
  [[nodiscard]] std::string& request_id() { return request_id_; }
  [[nodiscard]] const std::string& request_id() const { return request_id_; }
  [[nodiscard]] call_trace& trace() { return trace_; }
  [[nodiscard]] const call_trace& trace() const { return trace_; }
  [[nodiscard]] std::string_view trace_parent() const {
    return trace_.header.empty() ? request().find("traceparent") : trace_.header;
  }
  /// Whether only HTTP/2 can carry it on.
  [[nodiscard]] virtual bool is_grpc() const { return false; }

  /// The part of the body that has come and not been taken yet. A reader erases what it takes.
  [[nodiscard]] std::string& body() { return body_; }
  [[nodiscard]] bool body_complete() const { return request_ == request_phase::complete; }
  /// The rest of the request will never come.
  [[nodiscard]] bool request_failed() const { return request_ == request_phase::failed; }

  /// Says that the body is wanted.
  virtual void invite_body() {}
  /// Refills `body`.
  virtual void read_body() {}
  /// Ends a call whose body has taken longer than the function may run.
  virtual void refuse_slow_body() {}

  // The caller.

  /// Whether the caller has closed, at least for writing.
  [[nodiscard]] virtual bool client_left() const { return false; }
  /// As `client_left`, but also sees a close behind unread input, which takes a system call.
  [[nodiscard]] virtual bool client_left_unread() const { return false; }
  /// Whether it is the caller's turn, to send or to read.
  [[nodiscard]] virtual bool waits_for_client() const { return false; }
  /// Whether the caller can take more of the response.
  [[nodiscard]] virtual bool has_room() const { return true; }

  // The outcome.

  [[nodiscard]] std::size_t response_head_limit() const { return response_head_limit_; }
  virtual void begin_response(const message_head& response) = 0;
  virtual void continue_response(std::string_view bytes) = 0;
  /// `trailers` are whole lines.
  virtual void end_response(std::string_view trailers) = 0;
  /// Agrees to a WebSocket, and returns the caller's channel. Null if the caller has none.
  [[nodiscard]] virtual channel* begin_upgrade(const message_head& /*response*/) { return nullptr; }

  /// Returns false if that is to count as a broken worker.
  [[nodiscard]] virtual bool refuse_large_response_head() { return false; }
  /// If a response has begun, it is cut off instead.
  virtual void fail(const call_failure& why) = 0;
  /// Ends the response so that the caller cannot take it for complete.
  virtual void cut_off() = 0;

  [[nodiscard]] bool response_begun() const { return response_ != response_phase::none; }
  [[nodiscard]] bool response_ended() const { return response_ == response_phase::ended; }

  // For metrics and logs.

  void count_in(std::shared_ptr<dispatch::call_counter> counter) { counter_ = std::move(counter); }
  /// The response that has begun will not end well, through no fault of the caller's.
  /// A `cause` says that it is whole, and reports the failure itself.
  void count_as_failed(std::string cause = {});
  /// Takes what the runtime says of a response with a status from 500.
  void note_cause(const message_head& response);

  [[nodiscard]] time_point began() const { return began_; }
  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] std::uint64_t response_bytes() const { return response_bytes_; }
  [[nodiscard]] bool has_answer_failed() const { return has_answer_failed_; }
  /// What the function raised, as `file:line: error`. Empty unless its runtime has said so.
  [[nodiscard]] const std::string& raised() const { return raised_; }

protected:
  enum class request_phase : std::uint8_t { head, body, complete, failed };
  enum class response_phase : std::uint8_t { none, begun, ended };

  incoming_call() = default;
  ~incoming_call() = default;

  /// `head` must outlive the call.
  void reset(const message_head& head, time_point now);
  void note_response(int status);

  std::string body_;
  std::size_t response_head_limit_ = max_response_head;
  std::uint64_t response_bytes_ = 0;
  request_phase request_ = request_phase::head;
  response_phase response_ = response_phase::none;

private:
  const message_head* head_ = nullptr;
  std::string request_id_;
  call_trace trace_;
  std::string raised_;
  std::shared_ptr<dispatch::call_counter> counter_;
  time_point began_;
  int status_ = caller_left;
  bool has_answer_failed_ = false;
};

} // namespace troupe::net
