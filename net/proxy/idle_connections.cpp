#include "net/proxy/idle_connections.hpp"

namespace troupe::net {

namespace {

constexpr duration sweep_interval = 250ms;
constexpr std::size_t max_total = 1024;

} // namespace

idle_connections::idle_connections(event_loop& loop, std::size_t max_per_worker,
                                   open_sockets& from_loads)
    : loop_{loop}, from_loads_{from_loads}, max_per_worker_{max_per_worker}, timer_{loop, *this} {}

std::optional<channel> idle_connections::take(const lease& worker, time_point now) {
  const auto found = by_worker_.find(worker.id);
  while (found != by_worker_.end() && !found->second.empty()) {
    auto newest = std::move(found->second.back());
    found->second.pop_back();
    --total_;
    if (now < newest.expires && newest.connection.is_quiet())
      return std::move(newest.connection);
  }
  if (auto socket =
          worker.where.port == 0 ? from_loads_.take(worker.where.address, now) : file_descriptor{})
    if (channel first{loop_, std::move(socket)}; first.is_quiet())
      return first;
  return std::nullopt;
}

void idle_connections::keep(lease_id worker, channel connection, time_point now) {
  auto& list = by_worker_[worker];
  timer_.wake_by(now + max_idle_time);
  if (list.size() >= max_per_worker_ || total_ >= max_total)
    return;
  connection.set_sleeper(nullptr);
  connection.shrink();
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
