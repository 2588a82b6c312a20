#include "net/proxy/idle_connections.hpp"

namespace troupe::net {

namespace {

constexpr duration sweep_interval = 250ms;
constexpr std::size_t max_total = 1024;

} // namespace

idle_connections::idle_connections(event_loop& loop, std::size_t max_per_worker,
                                   open_sockets& load_connections)
    : loop_{loop}, load_connections_{load_connections}, max_per_worker_{max_per_worker},
      timer_{loop, *this} {}

std::optional<backend_connection> idle_connections::take(const lease& worker, bool is_http2,
                                                         time_point now) {
  if (const auto found = by_worker_.find(worker.id); found != by_worker_.end()) {
    auto& list = found->second;
    for (auto place = list.end(); place != list.begin();) {
      if (((--place)->connection.http2 != nullptr) != is_http2)
        continue;
      auto newest = std::move(*place);
      place = list.erase(place);
      --total_;
      // The last frames of an HTTP/2 call may not have been written yet.
      if (auto& socket = newest.connection.socket;
          now < newest.expires && socket.unsent() == 0 && socket.is_quiet())
        return std::move(newest.connection);
    }
  }
  if (auto socket = worker.where.port == 0 ? load_connections_.take(worker.where.address, now)
                                           : file_descriptor{})
    if (channel first{loop_, std::move(socket)}; first.is_quiet())
      return backend_connection{std::move(first)};
  return std::nullopt;
}

void idle_connections::keep(lease_id worker, backend_connection connection, time_point now) {
  auto& list = by_worker_[worker];
  timer_.wake_by(now + max_idle_time);
  if (list.size() >= max_per_worker_ || total_ >= max_total)
    return;
  connection.socket.set_handler(nullptr);
  connection.socket.shrink();
  list.push_back({std::move(connection), now + max_idle_time});
  ++total_;
}

void idle_connections::wake() {
  const auto now = steady_clock::now();
  for (auto& [worker, list] : by_worker_)
    total_ -= std::erase_if(list, [&](const kept& one) { return one.expires <= now; });
  std::erase_if(by_worker_, [](const auto& entry) { return entry.second.empty(); });
  if (total_ > 0)
    timer_.wake_by(now + sweep_interval);
}

} // namespace troupe::net
