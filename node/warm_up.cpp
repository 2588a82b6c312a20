#include "node/warm_up.hpp"

#include "local/launcher/host.hpp"
#include "messages/protocols/fleets.hpp"

#include <fmt/core.h>

namespace troupe::node {

namespace {

/// Below the limit that the predecessor sets to our whole start.
constexpr duration warm_up_limit = 4min;
constexpr duration look_interval = 20ms;
/// Calls on connections that were open already may come for five seconds more.
constexpr duration shed_after = 6s;
/// The successor's callers wait for the port meanwhile.
constexpr duration shed_fixed_port_after = 500ms;

std::size_t wanted_of(const resolved_function& function, const warm_list& warm, const duty& own) {
  const auto found = warm.find(function.meta().uid);
  const auto& spec = function.source->spec;
  if (found == warm.end() || function.blocked || spec.is_static() || spec.scaling.once_only ||
      own.is_claimed_elsewhere(local::port_claim_of(function.owner_uid())))
    return 0;
  return std::min(found->second, spec.scaling.max_workers);
}

std::string cause_of(const surveyed_fleet& fleet) {
  if (!fleet.trouble.empty())
    return fleet.trouble;
  return fleet.hindrance.empty() ? "it took over " + format_duration(warm_up_limit)
                                 : fleet.hindrance;
}

/// Throws if a function cannot load, or if it `is_late` and has no worker yet.
bool is_warm(const api::node_client& node, const warm_list& warm, const duty& own, bool is_late) {
  const auto catalog = node.catalog();
  auto fleets = node.survey({}).fleets;
  auto has_all = true;
  for (const auto& [key, function] : catalog->functions) {
    const auto wanted = wanted_of(*function, warm, own);
    if (wanted == 0)
      continue;
    const auto& fleet = fleets[function->meta().uid];
    if (fleet.starts.succeeded == 0 && !fleet.lacks_room && (is_late || !fleet.trouble.empty()))
      throw error{errc::load_failed,
                  fmt::format("function {} does not load in the new process: {}; to restart "
                              "without it, first run 'troupe fn recycle -n {} --name {}'",
                              key.text(), cause_of(fleet), key.ns, function->meta().key.name)};
    // Whatever has one worker can serve, so a failure beyond that is not awaited.
    has_all &= fleet.starts.succeeded >= wanted || fleet.lacks_room ||
               (fleet.starts.succeeded > 0 && (is_late || fleet.starts.failed > 0));
  }
  return has_all;
}

} // namespace

warm_list list_warm(const api::node_client& node) {
  warm_list warm;
  for (const auto& [uid, fleet] : node.survey({}).fleets)
    if (fleet.staying > 0)
      warm[uid] = fleet.staying;
  return warm;
}

void warm_up(const api::node_client& node, const warm_list& warm,
             const std::shared_ptr<const duty>& own, stop_signals& signals) {
  node.adjust({[warm, own](const resolved_function& function, scaling_policy& scaling) {
    scaling.min_workers = std::max(scaling.min_workers, wanted_of(function, warm, *own));
    scaling.retained_workers = std::max(scaling.retained_workers, scaling.min_workers);
  }});
  const auto deadline = steady_clock::now() + warm_up_limit;
  while (!is_warm(node, warm, *own, steady_clock::now() >= deadline))
    if (signals.arrives_within(look_interval))
      throw error{errc::unavailable, "the new process was asked to stop"};
}

void end_warm_up(const api::node_client& node) {
  node.adjust({});
}

void shed_workers(const api::node_client& node) {
  node.adjust({[](const resolved_function& function, scaling_policy& scaling) {
    const auto& worker = function.source->spec.worker;
    scaling.min_workers = scaling.retained_workers = 0;
    scaling.idle_timeout = worker && worker->port != 0 ? shed_fixed_port_after : shed_after;
  }});
}

} // namespace troupe::node
