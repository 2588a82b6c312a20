#include "actors/supervisor/supervised.hpp"

#include "actors/canary/canary.hpp"
#include "actors/dispatcher/dispatcher.hpp"
#include "actors/peers/peers.hpp"
#include "actors/peers/through_peers.hpp"
#include "actors/pool_manager/pool_manager.hpp"
#include "actors/releaser/releaser.hpp"
#include "actors/router/router.hpp"
#include "actors/triggers/triggers.hpp"
#include "actors/watcher/watcher.hpp"

#include <caf/send.hpp>

namespace troupe::actors {

namespace {

using context = const spawn_context&;
using in_restart = supervised_kind::in_restart;

call_service call_service_for(context node) {
  return node.plan.identity.roles.has(role::router) ? node.plan.links.own_router
                                                    : through_peers(node.plan.directory);
}

} // namespace

std::span<const supervised_kind> supervised_kinds() {
  static const std::vector<supervised_kind> table{
      {.name = "store",
       .spawn = [](context node) -> supervised_actor {
         return node.plan.spawn_store(node.system);
       }},
      {.name = "watcher",
       .needs = {"store"},
       .spawn = [](context node) -> supervised_actor {
         return spawn_watcher(node.system, node.directory().store, node.plan.scope);
       }},
      {.name = "peers",
       .spawn = [](context node) -> supervised_actor {
         return spawn_peers(node.system, node.plan.identity, node.plan.links);
       }},
      {.name = "membership",
       .needs = {"peers"},
       .is_wanted = [](context node) { return node.plan.spawn_membership != nullptr; },
       .spawn =
           [](context node) {
             return node.plan.spawn_membership(node.system, node.directory().peers,
                                               node.supervisor);
           }},
      {.name = "launcher",
       .follows_term_of = role::pool,
       .spawn = [](context node) -> supervised_actor {
         return node.plan.spawn_launcher(node.system, node.term_of(role::pool));
       }},
      {.name = "builder",
       .needs = {"store", "watcher", "launcher"},
       .follows_term_of = role::pool,
       .runs = in_restart::while_active,
       .spawn = [](context node) -> supervised_actor {
         const auto others = node.directory();
         return spawn_builder(node.system, {node.plan.builds, node.plan.scope.can, others.store,
                                            others.watcher, others.launcher, !node.is_successor});
       }},
      {.name = "releaser",
       .needs = {"store", "watcher"},
       .follows_term_of = role::pool,
       .spawn = [](context node) -> supervised_actor {
         return spawn_releaser(node.system, node.directory().store, node.directory().watcher,
                               node.plan.suppliers.ledger, node.plan.own_duty);
       }},
      {.name = "pool-manager",
       .needs = {"store", "watcher", "launcher", "peers", "releaser"},
       .follows_term_of = role::pool,
       .spawn = [](context node) -> supervised_actor {
         const auto others = node.directory();
         return spawn_pool_manager(node.system,
                                   {node.plan.limits, others.store, others.watcher, others.launcher,
                                    others.peers, node.term_of(role::pool),
                                    node.handle_of<load_listener>("releaser")});
       }},
      // The router of the node with the triggers role writes every route's conditions.
      {.name = "router",
       .needs = {"store", "watcher", "peers"},
       .follows_term_of = role::triggers,
       .is_wanted = [](context node) { return node.plan.identity.roles.calls_functions(); },
       .spawn = [](context node) -> supervised_actor {
         const auto others = node.directory();
         return spawn_router(node.system,
                             {node.plan.identity.name, node.plan.routes, others.store,
                              others.watcher, others.peers, node.term_of(role::triggers) != 0});
       }},
      {.name = "triggers",
       .needs = {"store", "watcher", "peers"},
       .follows_term_of = role::triggers,
       .runs = in_restart::from_active_on,
       .spawn = [](context node) -> supervised_actor {
         const auto others = node.directory();
         return spawn_triggers(
             node.system, {{call_service_for(node), node.plan.suppliers},
                           node.plan.broker,
                           std::bind_front(node.plan.open_positions, node.term_of(role::triggers)),
                           others.store,
                           others.watcher,
                           node.plan.own_duty});
       }},
      {.name = "dispatcher",
       .needs = {"watcher", "peers"},
       .follows_term_of = role::triggers,
       .runs = in_restart::from_active_on,
       .is_wanted =
           [](context node) {
             return node.plan.suppliers.ledger.run_round && node.term_of(role::triggers) != 0;
           },
       .spawn = [](context node) -> supervised_actor {
         return spawn_dispatcher(node.system, {node.plan.suppliers.ledger, call_service_for(node),
                                               node.directory().watcher, node.plan.own_duty});
       }},
      {.name = "canary",
       .needs = {"store", "watcher", "peers"},
       .follows_term_of = role::triggers,
       .runs = in_restart::while_active,
       .spawn = [](context node) -> supervised_actor {
         const auto others = node.directory();
         return spawn_canary(node.system,
                             {node.plan.scope.can, others.store, others.watcher, others.peers});
       }},
      {.name = "ingress",
       .needs = {"store", "watcher", "peers"},
       .follows_term_of = role::triggers,
       .is_wanted =
           [](context node) {
             return node.plan.spawn_ingress && node.term_of(role::triggers) != 0;
           },
       .spawn =
           [](context node) {
             return node.plan.spawn_ingress(node.system, node.directory(),
                                            node.term_of(role::triggers));
           }},
  };
  return table;
}

node_directory spawn_context::directory() const {
  node_directory known{caf::actor_cast<supervised_actor>(supervisor),
                       handle_of<store_actor>("store"),
                       handle_of<watcher_actor>("watcher"),
                       handle_of<peers_actor>("peers"),
                       handle_of<launcher_actor>("launcher"),
                       handle_of<fleet_admin>("pool-manager"),
                       handle_of<triggers_actor>("triggers"),
                       handle_of<triggers_actor>("dispatcher"),
                       {}};
  // Listeners are flushed in this order, so the builder's writes reach the others first. A listener
  // that waits to be restarted is null, which fails a flush.
  for (const auto& one : supervised_kinds())
    if (one.belongs_on(*this) && std::ranges::count(one.needs, "watcher") > 0)
      known.listeners.push_back(handle_of<change_listener>(one.name));
  return known;
}

} // namespace troupe::actors
