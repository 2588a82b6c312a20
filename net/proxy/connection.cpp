#include "messages/overloaded.hpp"
#include "net/proxy/access_log.hpp"
#include "net/proxy/forwarding.hpp"
#include "net/proxy/io_thread.hpp"
#include "net/proxy/routing.hpp"

#include <spdlog/spdlog.h>

namespace troupe::net {

namespace {

/// Closing with input unread makes the kernel send a reset, which can destroy our last response
/// before the client has read it. So we read on for this long.
constexpr duration linger_time = 2s;

constexpr duration idle_grace_in_shutdown = 250ms;

} // namespace

connection::connection(io_thread& home, file_descriptor socket, caller from)
    : home_{home}, socket_{*home.context().loop, std::move(socket)},
      timer_{*home.context().loop, *this}, from_{std::move(from)},
      idle_until_{steady_clock::now() + home.context().config.clients.header_timeout} {
  if (const auto& config = home.context().config; from_.is_secure)
    socket_.secure(from_.is_admin ? *config.admin_identity : *config.public_identity);
  socket_.set_sleeper(this);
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
  idle_until_ = std::min(idle_until_, now + idle_grace_in_shutdown);
  timer_.wake_by(idle_until_);
}

bool connection::advance(time_point now) {
  while (request_ || (!closing_ && !socket_.input().empty())) {
    if (!request_) {
      request_ = home_.take_request_state();
      request_->client.begin(socket_, now, !from_.is_admin && !from_.inside);
      request_->routed = false;
    }
    serve(now);
    const auto& client = request_->client;
    const auto& backend = request_->backend;
    if (client.finished() && !client.keeps_connection() && !std::exchange(closing_, true)) {
      if (client.is_hopeless())
        socket_.abort_on_close();
      else
        socket_.end_output();
      idle_until_ = client.is_hopeless() ? now : now + linger_time;
    }
    if (!client.finished() || backend.is_running()) {
      timer_.wake_by(std::min(client.finished() ? never : client.deadline(), backend.deadline()));
      return true;
    }
    log_request(now);
    home_.give_back(std::move(request_));
    if (!closing_)
      idle_until_ = now + home_.context().config.clients.keep_alive_timeout;
    if (home_.context().draining)
      wind_down(now);
  }
  if (closing_)
    socket_.consume(socket_.input().size());
  if (socket_.input_ended() || now >= idle_until_)
    return false;
  socket_.read_more(body_window);
  timer_.wake_by(idle_until_);
  return true;
}

void connection::serve(time_point now) {
  auto& client = request_->client;
  auto& backend = request_->backend;
  if (home_.context().is_leaving && !client.response_begun())
    client.close_afterwards();
  client.read(now);
  if (client.has_request() && !client.response_begun() && !std::exchange(request_->routed, true))
    route(now);
  backend.advance(now);
  const auto was_ended = client.response_ended();
  client.pump(now);
  // No event would tell the backend that we have just given up on the client.
  if (backend.is_running() && !was_ended && client.response_ended())
    backend.advance(now);
}

void connection::route(time_point now) {
  auto& request = *request_;
  auto where = route_request(home_.context(), from_, request.client, request.backend.head());
  std::visit(overloaded{[&](answer& own) { request.client.respond(own); },
                        [&](to_function& target) {
                          if (home_.context().config.requests_log)
                            if (const auto function = target.board->function())
                              request.function = function->meta().key.text();
                          request.backend.start(std::move(target.board), target.route, *this, from_,
                                                now);
                        },
                        [&](to_api&) { request.backend.start_api(*this); },
                        [&](awaits_body&) {
                          request.client.invite_body();
                          request.routed = false;
                        }},
             where);
}

void connection::log_request(time_point now) {
  const auto& config = home_.context().config;
  if (!config.requests_log)
    return;
  const auto& client = request_->client;
  const auto function = std::exchange(request_->function, {});
  if (client.has_request() && (!from_.is_admin || !function.empty()))
    config.requests_log->add(
        client, original_client(client.request(), from_.address, config.clients.trusted_proxies),
        function, now);
}

} // namespace troupe::net
