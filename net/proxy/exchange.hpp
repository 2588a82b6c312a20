#pragma once

#include "dispatch/route_table.hpp"
#include "net/http/parser.hpp"
#include "net/io/channel.hpp"
#include "net/proxy/answers.hpp"

namespace troupe::net {

/// How much of a body is held at each step on its way, in either direction.
inline constexpr std::size_t body_window = 65'536;

/// The status of a call whose caller left before its answer.
inline constexpr int caller_left = 499;

/// The client's side of one request: reading it, and framing whatever answers it.
/// One object serves many requests in turn, so that its buffers are reused.
class exchange {
public:
  explicit exchange(const client_limits& limits);

  /// `client` has input, and outlives this request.
  void begin(channel& client, time_point now, bool is_public);

  /// Reads what has come. Answers by itself if the request is malformed, too large or too slow.
  void read(time_point now);

  /// Has the output written, keeps the client's deadlines, and asks to be woken for more input.
  void pump(time_point now);

  [[nodiscard]] bool has_request() const { return request_ != request_phase::head; }
  [[nodiscard]] const message_head& request() const { return parser_.head(); }

  /// The decoded body that has come and not been taken yet. Whoever takes from it erases that.
  [[nodiscard]] std::string& body() { return body_; }

  /// Refills `body`, as `read` does.
  void read_body();

  [[nodiscard]] bool body_complete() const { return request_ == request_phase::complete; }

  /// The rest of the request will never come.
  [[nodiscard]] bool request_failed() const { return request_ == request_phase::failed; }

  /// The client has closed, at least for writing.
  [[nodiscard]] bool client_left() const { return client_->input_ended(); }

  /// Also sees a close behind a body that fills our buffers, which takes a system call.
  [[nodiscard]] bool client_left_unread() const {
    return client_left() || (!body_complete() && client_->peer_has_closed());
  }

  /// Whether it is the client's turn, to send or to read.
  [[nodiscard]] bool waits_for_client() const;

  /// Nothing if a body may be that large.
  [[nodiscard]] std::optional<answer> refusal_of_size(std::uint64_t body_bytes) const;

  /// Says that the body is wanted, to a client that asked with `Expect`.
  void invite_body();

  [[nodiscard]] std::string& request_id() { return request_id_; }
  [[nodiscard]] const std::string& request_id() const { return request_id_; }

  // For the records.
  [[nodiscard]] time_point began() const { return began_; }
  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] std::uint64_t response_bytes() const { return response_bytes_; }
  [[nodiscard]] bool has_answer_failed() const { return has_answer_failed_; }

  // For whatever answers this request.
  void replace_cors_headers(std::optional<std::string> lines) { cors_headers_ = std::move(lines); }
  void count_in(std::shared_ptr<dispatch::call_tally> tally) { tally_ = std::move(tally); }

  /// The response that has begun will not end well, through no fault of the client's.
  void count_as_failed();

  /// Answers in full. If a response has already begun, it is cut off instead.
  void respond(const answer& whole);

  /// Gives up on the request, and on the connection.
  void refuse(int status, std::string_view reason);

  void begin_response(const message_head& response);
  void continue_response(std::string_view bytes);
  void end_response();

  /// Agrees to a WebSocket. The client's further bytes are to be taken from the result.
  [[nodiscard]] channel& begin_upgrade(const message_head& response);

  /// Ends the connection so that the client cannot take the response for complete.
  void cut_off();

  [[nodiscard]] bool has_room() const { return client_->unsent() < body_window; }
  [[nodiscard]] bool response_begun() const { return response_ != response_phase::none; }
  [[nodiscard]] bool response_ended() const { return response_ == response_phase::ended; }

  /// Makes this the connection's last request.
  void close_afterwards() { keep_alive_ = false; }

  /// The response is written, and the connection is ready for the next request or for closing.
  [[nodiscard]] bool finished() const;
  [[nodiscard]] bool keeps_connection() const { return keep_alive_ && body_complete(); }

  /// The client is beyond hope, so there is no point in closing gently.
  [[nodiscard]] bool is_hopeless() const { return hopeless_; }

  [[nodiscard]] time_point deadline() const { return deadline_; }

private:
  enum class request_phase : std::uint8_t { head, body, complete, failed };
  enum class response_phase : std::uint8_t { none, sized, chunked, until_close, ended };

  void read_head();
  void begin_head(const message_head& response);
  void end_head(bool can_keep_alive);

  const client_limits* limits_;
  channel* client_ = nullptr;
  http_parser parser_;
  std::string body_;
  std::string request_id_;
  std::optional<std::string> cors_headers_;
  std::shared_ptr<dispatch::call_tally> tally_;
  std::uint64_t max_body_bytes_ = 0;
  std::uint64_t body_bytes_ = 0;
  request_phase request_ = request_phase::head;
  response_phase response_ = response_phase::none;
  bool keep_alive_ = true;
  bool awaits_invitation_ = false;
  bool has_answer_failed_ = false;
  int status_ = caller_left;
  std::uint64_t response_bytes_ = 0;
  time_point began_;

  bool hopeless_ = false;
  std::uint64_t progress_ = 0;
  time_point deadline_ = never;
};

} // namespace troupe::net
