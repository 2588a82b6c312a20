#include "net/proxy/io_thread.hpp"

#include "net/io/sockets.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

namespace troupe::net {

namespace {

/// Enough to spare a busy thread all allocation, and few enough to forget a burst.
constexpr std::size_t max_spare_states = 64;

} // namespace

io_thread::io_thread(const server_config& config, dispatch::traffic_meter& meter,
                     std::atomic<std::size_t>& open_connections)
    : context_{config, meter}, open_connections_{open_connections},
      inside_calls_{context_,
                    [this](file_descriptor socket, caller from) {
                      ++open_connections_;
                      accept(std::move(socket), std::move(from));
                    }},
      thread_{[this] { context_.loop->run(); }} {
  pthread_setname_np(thread_.native_handle(), "troupe-io");
}

io_thread::~io_thread() {
  stop();
}

void io_thread::adopt(file_descriptor socket, bool is_admin) {
  context_.loop->post(
      [this, held = std::make_shared<file_descriptor>(std::move(socket)), is_admin] {
        const auto& config = context_.config;
        caller from{peer_endpoint(held->get()).address, is_admin};
        from.is_trusted_proxy = is_admin || config.clients.trusted_proxies.contains(from.address);
        from.is_secure = (is_admin ? config.admin_identity : config.public_identity) != nullptr;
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
  if (context_.draining)
    added.wind_down(steady_clock::now());
  added.wake();
}

void io_thread::place_call(function_call wanted, call_service::listener then) {
  // It counts as a connection, so that a drain lasts until its result is on its way.
  ++open_connections_;
  context_.loop->post([this, wanted = std::move(wanted), then = std::move(then)]() mutable {
    inside_calls_.start(wanted, [this, then = std::move(then)](call_result result) {
      then(std::move(result));
      --open_connections_;
    });
  });
}

void io_thread::withdraw(call_id id) {
  context_.loop->post([this, id] { inside_calls_.withdraw(id); });
}

void io_thread::begin_leaving() {
  context_.loop->post([this] { context_.is_leaving = true; });
}

void io_thread::drain() {
  context_.loop->post([this] {
    context_.is_leaving = context_.draining = true;
    for (auto& open : connections_)
      open.wind_down(steady_clock::now());
  });
}

void io_thread::stop() {
  context_.loop->stop();
  if (thread_.joinable())
    thread_.join();
}

std::unique_ptr<request_state> io_thread::take_request_state() {
  if (spare_states_.empty())
    return std::make_unique<request_state>(context_);
  auto state = std::move(spare_states_.back());
  spare_states_.pop_back();
  return state;
}

void io_thread::give_back(std::unique_ptr<request_state> state) {
  if (spare_states_.size() < max_spare_states)
    spare_states_.push_back(std::move(state));
}

void io_thread::close(connection& ended) {
  connections_.erase(ended.place);
  --open_connections_;
}

} // namespace troupe::net
