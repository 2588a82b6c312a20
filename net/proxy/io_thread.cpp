#include "net/proxy/io_thread.hpp"

#include "net/io/sockets.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

namespace troupe::net {

io_thread::io_thread(const server_config& config, dispatch::traffic_meter& meter,
                     std::atomic<std::size_t>& open_connections)
    : context_{config, meter}, open_connections_{open_connections},
      thread_{[this] { context_.loop->run(); }} {
  pthread_setname_np(thread_.native_handle(), "troupe-io");
}

io_thread::~io_thread() {
  stop();
}

void io_thread::adopt(file_descriptor socket, listener_kind by) {
  context_.loop->post([this, held = std::make_shared<file_descriptor>(std::move(socket)), by] {
    const auto& config = context_.config;
    caller from{peer_endpoint(held->get()).address, by};
    from.is_trusted_proxy =
        from.is_admin() ||
        (by != listener_kind::functions && config.clients.trusted_proxies.contains(from.address));
    from.is_secure = by != listener_kind::redirect && by != listener_kind::functions &&
                     (from.is_admin() ? config.admin_identity : config.public_identity) != nullptr;
    accept(std::move(*held), std::move(from));
  });
}

void io_thread::accept(file_descriptor socket, caller from) {
  try {
    connections_.emplace_front(*this, std::move(socket), std::move(from));
  } catch (const std::exception& thrown) {
    spdlog::error("cannot take a connection: {}", thrown.what());
    --open_connections_;
    return;
  }
  auto& added = connections_.front();
  added.place = connections_.begin();
  if (context_.idle_grace)
    added.wind_down(steady_clock::now());
  added.wake();
}

void io_thread::place_call(function_call wanted, call_service::listener then) {
  // The call counts as a connection, so that a drain lasts until its result is on its way.
  ++open_connections_;
  context_.loop->post([this, wanted = std::move(wanted), then = std::move(then)]() mutable {
    start_call(std::move(wanted), std::move(then));
  });
}

void io_thread::start_call(function_call&& wanted, call_service::listener then) {
  const auto id = wanted.id;
  auto finish = [this, then = std::move(then)](call_result result) {
    trigger_calls_.erase(result.id);
    then(std::move(result));
    --open_connections_;
  };
  if (context_.idle_grace && !context_.has_successor && wanted.turn.head_lines.empty())
    return finish({id, call_disposition::not_sent, "the router is stopping"});
  trigger_calls_.try_emplace(id, context_, std::move(wanted), std::move(finish))
      .first->second.start();
}

void io_thread::withdraw(call_id id) {
  context_.loop->post([this, id] {
    if (const auto found = trigger_calls_.find(id); found != trigger_calls_.end())
      found->second.withdraw();
  });
}

void io_thread::begin_leaving() {
  context_.loop->post([this] { context_.is_leaving = true; });
}

void io_thread::drain(duration idle_grace, bool has_successor) {
  context_.loop->post([this, idle_grace, has_successor] {
    context_.is_leaving = true;
    context_.idle_grace = idle_grace;
    context_.has_successor = has_successor;
    for (auto& open : connections_)
      open.wind_down(steady_clock::now());
  });
}

void io_thread::stop() {
  context_.loop->stop();
  if (thread_.joinable())
    thread_.join();
}

void io_thread::close(connection& ended) {
  connections_.erase(ended.place);
  --open_connections_;
}

} // namespace troupe::net
