#include "actors/peers/call_relay.hpp"

#include "messages/call_ids.hpp"
#include "messages/keys.hpp"
#include "resources/versions.hpp"

#include <utility>

namespace troupe::actors {

std::string choose_router(const std::map<std::string, mesh::peer>& peers,
                          const function_call& call) {
  // Rendezvous hashing: a router that comes or goes moves nothing between the others.
  const auto& [ns, callee] = call.target.function;
  const auto subject =
      '/' + (call.turn.key.empty()
                 ? call.target.text()
                 : actor_id{{ns, split_qualified(callee).first}, call.turn.key}.text());
  std::pair<std::size_t, std::string> best;
  for (const auto& [name, other] : peers)
    if (other.link != 0 && other.listed && other.listed->is_ready &&
        other.identity.roles.has(role::router) &&
        (!call.needs_routed_call() || other.identity.speaks.newest >= protocol_with_stored_calls))
      best = std::max(best, {std::hash<std::string>{}(name + subject), name});
  return best.second;
}

void call_relay::placed(call_id id, std::string router, call_service::listener then) {
  placed_[id] = {std::move(router), std::move(then)};
}

void call_relay::answered(call_result result) {
  if (const auto open = placed_.extract(result.id))
    open.mapped().then(std::move(result));
}

std::string call_relay::router_of(call_id id) const {
  const auto found = placed_.find(id);
  return found == placed_.end() ? "" : found->second.router;
}

call_id call_relay::admit(origin from) {
  const auto own_id = own_ids_[from] = next_call_id();
  origins_[own_id] = std::move(from);
  return own_id;
}

std::optional<call_id> call_relay::own_id_of(const origin& from) const {
  const auto found = own_ids_.find(from);
  return found == own_ids_.end() ? std::nullopt : std::optional{found->second};
}

std::optional<call_relay::origin> call_relay::served(call_id own_id) {
  const auto open = origins_.extract(own_id);
  if (!open)
    return std::nullopt;
  own_ids_.erase(open.mapped());
  return std::move(open.mapped());
}

std::vector<call_id> call_relay::link_closed(const std::string& node) {
  std::erase_if(placed_, [&](const auto& open) {
    if (open.second.router == node)
      open.second.then({open.first, call_disposition::unknown, "the link to " + node + " broke"});
    return open.second.router == node;
  });
  std::vector<call_id> orphans;
  for (const auto& [own_id, from] : origins_)
    if (from.node == node)
      orphans.push_back(own_id);
  for (const auto own_id : orphans)
    (void)served(own_id);
  return orphans;
}

} // namespace troupe::actors
