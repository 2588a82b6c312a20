#include "net/proxy/io_thread.hpp"

#include <spdlog/spdlog.h>

namespace troupe::net {

namespace {

/// Closing with input unread makes the kernel send a reset, which can destroy our last response
/// before the client has read it. So we read on for this long.
constexpr duration linger_time = 2s;

} // namespace

connection::connection(io_thread& home, file_descriptor socket, caller from)
    : home_{home}, socket_{*home.context().loop, std::move(socket)},
      timer_{*home.context().loop, *this}, from_{std::move(from)},
      idle_until_{steady_clock::now() + home.context().config.clients.header_timeout} {
  if (const auto& config = home.context().config; from_.is_secure)
    socket_.secure(from_.is_admin() ? *config.admin_identity : *config.public_identity);
  socket_.set_handler(this);
}

void connection::wake() {
  try {
    if (advance(steady_clock::now()))
      return;
  } catch (const std::exception& thrown) {
    spdlog::error("dropping the connection from {}: {}", from_.address, thrown.what());
  }
  home_.close(*this);
}

void connection::wind_down(time_point now) {
  idle_until_ = std::min(idle_until_, now + home_.context().idle_grace.value_or(0s));
  timer_.wake_by(http2_ ? now : idle_until_);
}

bool connection::advance(time_point now) {
  if (turns_to_http2()) {
    request_.reset(); // The preface may have come in pieces.
    is_new_ = false;
    http2_ = std::make_unique<http2_connection>(home_.context(), home_.spare_streams(), socket_,
                                                from_, *this, now);
  }
  if (http2_) {
    if (http2_->advance(now)) {
      timer_.wake_by(http2_->deadline());
      return true;
    }
    http2_.reset();
    closing_ = true;
    idle_until_ = now + linger_time;
    last_close_ = now + home_.context().config.clients.stall_timeout;
  }
  // An HTTP/2 client goes on sending for as long as it downloads.
  if (now >= idle_until_ && now < last_close_ && socket_.has_output_in_flight())
    idle_until_ = now + linger_time;
  if (serve_http1(now))
    return true;
  if (closing_)
    socket_.consume(socket_.input().size());
  if (socket_.input_ended() || now >= idle_until_)
    return false;
  socket_.read_more(body_window);
  timer_.wake_by(idle_until_);
  return true;
}

/// A client sends the preface both with prior knowledge and after ALPN, so it alone decides.
bool connection::turns_to_http2() const {
  return is_new_ && !from_.is_insider() && (!request_ || !request_->client.has_request()) &&
         socket_.input().starts_with(http2_preface);
}

bool connection::serve_http1(time_point now) {
  while (request_ || (!closing_ && !socket_.input().empty())) {
    if (!request_) {
      request_ = home_.spare_states().take();
      request_->client.begin(socket_, now, from_.is_insider());
      request_->handler.begin(from_, *this);
    }
    auto& [client, handler] = *request_;
    handler.advance(now);
    if (client.finished() && !client.keeps_connection() && !closing_)
      begin_closing(now);
    if (!client.finished() || handler.is_running()) {
      timer_.wake_by(std::min(client.finished() ? never : client.deadline(), handler.deadline()));
      return true;
    }
    handler.end(now);
    home_.spare_states().give_back(std::move(request_));
    is_new_ = false;
    if (!closing_)
      idle_until_ = now + (from_.by == listener_kind::functions
                               ? client_limits{}.keep_alive_timeout
                               : home_.context().config.clients.keep_alive_timeout);
    if (home_.context().idle_grace)
      wind_down(now);
  }
  return false;
}

void connection::begin_closing(time_point now) {
  closing_ = true;
  if (request_->client.needs_reset())
    socket_.abort_on_close();
  else
    socket_.end_output();
  idle_until_ = request_->client.needs_reset() ? now : now + linger_time;
}

} // namespace troupe::net
