#include "node/drain.hpp"

#include <spdlog/spdlog.h>

namespace troupe::node {

namespace {

constexpr duration look_interval = 10ms;

/// Returns whether nothing is open any more, or false at the deadline or at a signal.
bool await_calls(const net::server& server, const api::node_client& node, stop_signals& signals,
                 time_point deadline) {
  // Each look retires the triggers again, even if none ran: a standby may become active.
  while (node.retire_triggers() + server.open_connections() > 0)
    if (steady_clock::now() >= deadline || signals.arrives_within(look_interval))
      return false;
  return true;
}

/// Returns whether no connection is open.
bool report_what_is_cut(const net::server& server, const api::node_client& node) {
  const auto open = server.open_connections();
  if (open > 0)
    spdlog::warn("cutting off {} open connections", open);
  if (const auto triggers = node.retire_triggers(); triggers > 0)
    spdlog::warn("cutting off {} triggers or stored calls, which may repeat a call", triggers);
  return open == 0;
}

} // namespace

bool drain(net::server& server, const api::node_client& node, stop_signals& signals,
           const node_settings& settings) {
  spdlog::info("stopping: waiting up to {} for open calls; a second signal cuts them off",
               format_duration(settings.drain_delay + settings.drain_timeout));
  server.begin_leaving();
  const auto is_hurried = signals.is_hurried() || signals.arrives_within(settings.drain_delay);
  (void)node.retire_triggers();
  server.drain();
  return await_calls(server, node, signals,
                     steady_clock::now() + (is_hurried ? 0s : settings.drain_timeout)) ||
         report_what_is_cut(server, node);
}

void drain_behind_successor(net::server& server, const api::node_client& node,
                            stop_signals& signals, const node_settings& settings) {
  const auto deadline = steady_clock::now() + settings.restart_timeout;
  if (await_calls(server, node, signals, deadline))
    return;
  if (signals.is_hurried() ||
      !await_calls(server, node, signals,
                   std::min(deadline, steady_clock::now() + settings.drain_timeout)))
    (void)report_what_is_cut(server, node);
}

} // namespace troupe::node
