#pragma once

#include "net/proxy/incoming_call.hpp"
#include "net/proxy/settings.hpp"

namespace troupe::net {

/// A request from a listener, in either version of HTTP. The router may answer it itself.
class http_call : public incoming_call {
public:
  [[nodiscard]] bool has_request() const { return request_ != request_phase::head; }

  /// Takes in what has come. Answers by itself if the request is malformed, too large or too slow.
  virtual void read(time_point now) = 0;

  /// Has the output written, keeps the client's deadlines, and asks to be woken for more input.
  virtual void pump(time_point now) = 0;

  /// When to call `read` and `pump` again even if nothing happens.
  [[nodiscard]] time_point deadline() const { return deadline_; }

  /// A 413 answer if the body is too large, and otherwise nothing.
  [[nodiscard]] std::optional<answer> refusal_of_size(std::uint64_t body_bytes) const;

  void replace_cors_headers(std::string lines) { cors_headers_ = std::move(lines); }

  /// Answers in full. If a response has already begun, it is cut off instead.
  void respond(const answer& whole);

  void fail(const call_failure& why) final;
  void refuse_slow_body() final;

  /// Makes this the last request of a connection that carries one at a time.
  virtual void close_afterwards() {}

protected:
  http_call(const client_limits& limits, const router_settings& router)
      : limits_{&limits}, router_{&router} {}
  ~http_call() = default;

  void reset(const message_head& head, time_point now, bool is_admin);

  /// As `begin_response`, with `own_headers` as further lines that CORS leaves alone.
  virtual void begin_own_response(const message_head& response, std::string_view own_headers) = 0;

  /// Gives up on the rest of the request.
  void refuse(const answer& why);
  void refuse(int status, std::string_view reason);
  void refuse_large_head();
  void refuse_stalled_body();

  /// Moves the deadline on if `progress` has changed, and lifts it unless it is the client's turn.
  void keep_deadline(bool is_clients_turn, std::uint64_t progress, time_point now);

  const client_limits* limits_;
  std::optional<std::string> cors_headers_;
  std::uint64_t body_bytes_ = 0;
  time_point deadline_ = never;
  bool is_admin_ = false;
  bool awaits_invitation_ = false;

private:
  const router_settings* router_;
  std::uint64_t progress_ = 0;
};

} // namespace troupe::net
