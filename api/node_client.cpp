#include "api/node_client.hpp"

#include "api/actor_tree.hpp"
#include "base/json.hpp"
#include "messages/protocols/directory.hpp"

#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>

#include <thread>

namespace troupe::api {

namespace {

constexpr duration answer_limit = 30s;
constexpr duration restart_pause = 20ms;
constexpr duration goodbye_limit = 1s;

/// An actor that dies while it holds our request never answers, so ask again now and then.
constexpr duration effect_slice = 1s;

template <class Reply, class Handle, class Message>
Reply ask(caf::actor_system& system, const Handle& actor, Message message, duration max_wait) {
  if (!actor)
    throw error{errc::unavailable, "the node is starting or stopping"};
  Reply reply;
  std::optional<failure> problem;
  const caf::scoped_actor self{system};
  self->request(actor, max_wait, std::move(message))
      .receive([&](Reply& answer) { reply = std::move(answer); },
               [&](const caf::error& why) { problem = to_failure(why); });
  if (problem)
    throw error{problem->code, problem->message};
  return reply;
}

/// For requests that are safe to repeat.
template <class Work>
auto retry_while_unavailable(duration max_wait, Work work) {
  for (const auto deadline = steady_clock::now() + max_wait;;
       std::this_thread::sleep_for(restart_pause)) {
    try {
      return work();
    } catch (const error& problem) {
      if (problem.code() != errc::unavailable || steady_clock::now() >= deadline)
        throw;
    }
  }
}

void await_listeners(caf::actor_system& system, const node_directory& directory,
                     const await_version& wanted) {
  ask<done>(system, directory.watcher, wanted, effect_slice);
  for (const auto& listener : directory.listeners)
    ask<done>(system, listener, flush{}, effect_slice);
}

} // namespace

stored_object node_client::get(const get_object& request) const {
  return retry_while_unavailable(describe_limit, [&] {
    return ask<stored_object>(*system_, directory_()->store, request, answer_limit);
  });
}

object_page node_client::list(const list_objects& request) const {
  return retry_while_unavailable(describe_limit, [&] {
    return ask<object_page>(*system_, directory_()->store, request, answer_limit);
  });
}

stored_object node_client::write(const write_object& request) const {
  return ask<stored_object>(*system_, directory_()->store, request, answer_limit);
}

object_events node_client::watch(const watch_objects& request) const {
  return ask<object_events>(*system_, directory_()->store, request, answer_limit);
}

log_lines node_client::read(const read_log& request) const {
  return retry_while_unavailable(describe_limit, [&] {
    return ask<log_lines>(*system_, directory_()->launcher, request, answer_limit);
  });
}

void node_client::await_effect(kind what, const object_key& key, store_version version,
                               duration max_wait) const {
  retry_while_unavailable(max_wait, [&] {
    const auto directory = directory_();
    await_listeners(*system_, *directory, {what, key, version});
    ask<done>(*system_, directory->store, flush{}, effect_slice);
  });
}

void node_client::await_release(kind what, const object_key& key, store_version version,
                                duration max_wait) const {
  const auto deadline = steady_clock::now() + max_wait;
  try {
    retry_while_unavailable(max_wait, [&] {
      ask<done>(*system_, directory_()->watcher, await_version{what, key, version, true},
                effect_slice);
    });
  } catch (const error& problem) {
    await_effect(what, key, version, effect_slice); // Throws if more than the release is late.
    throw error{problem.code(), "the new version is not live yet; see 'troupe fn versions'"};
  }
  await_effect(what, key, version,
               std::max<duration>(deadline - steady_clock::now(), effect_slice));
}

bool node_client::await_first_sync(duration max_wait) const {
  try {
    retry_while_unavailable(max_wait,
                            [&] { await_listeners(*system_, *directory_(), {kind::function}); });
    return true;
  } catch (const error&) {
    return false;
  }
}

void node_client::follow_company() const {
  retry_while_unavailable(describe_limit,
                          [&] { ask<done>(*system_, directory_()->store, flush{}, answer_limit); });
}

std::shared_ptr<const changes> node_client::catalog() const {
  try {
    return retry_while_unavailable(describe_limit, [&] {
      return ask<catalog_snapshot>(*system_, directory_()->watcher, read_catalog{}, describe_limit)
          .all;
    });
  } catch (const error& problem) {
    throw error{problem.code(),
                std::string{"cannot ask the watcher, see 'troupe actors': "} + problem.what()};
  }
}

bool node_client::holds_pool_role() const {
  return directory_()->pool_manager != nullptr;
}

fleet_survey node_client::survey(const std::string& function_uid) const {
  return ask<fleet_survey>(*system_, directory_()->pool_manager, survey_fleets{function_uid},
                           describe_limit);
}

workers_measured node_client::measure(const std::string& function_uid) const {
  return ask<workers_measured>(*system_, directory_()->launcher, measure_workers{function_uid},
                               describe_limit);
}

std::size_t node_client::recycle(const object_key& function) const {
  return ask<workers_recycled>(*system_, directory_()->pool_manager, recycle_workers{function},
                               answer_limit)
      .count;
}

void node_client::adjust(const adjust_scaling& order) const {
  retry_while_unavailable(describe_limit, [&] {
    ask<done>(*system_, directory_()->pool_manager, order, answer_limit);
  });
}

actor_tree node_client::actors(const std::vector<std::string>& kinds) const {
  return {*system_, directory_()->supervisor, kinds};
}

void node_client::restart_actor(const std::string& actor_kind, const std::string& name) const {
  if (actor_kind == "supervisor")
    throw error{errc::bad_request,
                "nothing would restart the supervisor; restart the node instead"};
  auto all = actors({actor_kind});
  const auto target = std::ranges::find_if(all.actors(), [&](const actor_entry& one) {
    return one.actor.kind == actor_kind && one.actor.name == name;
  });
  if (target == all.actors().end() && !all.gaps().empty())
    throw error{errc::unavailable, "cannot ask for that actor; " + all.gaps().front()};
  if (target == all.actors().end())
    throw error{errc::not_found, "there is no actor of kind '" + actor_kind + "' named '" + name +
                                     "'; 'troupe actors' lists names, such as default/hello"};
  caf::anon_send_exit(target->actor.handle, caf::exit_reason::kill);
  if (target->is_stuck())
    throw error{errc::unavailable, "the actor is stuck in a message, and restarts once that ends; "
                                   "if it never does, restart the node"};
}

node_list node_client::nodes() const {
  return retry_while_unavailable(describe_limit, [&] {
    return ask<node_list>(*system_, directory_()->peers, list_nodes{}, effect_slice);
  });
}

node_reply node_client::send_to(const std::string& node, node_query query,
                                duration max_wait) const {
  return ask<query_answered>(*system_, directory_()->peers, ask_node{node, std::move(query)},
                             max_wait)
      .reply;
}

std::size_t node_client::retire_triggers() const {
  std::size_t left = 0;
  for (const auto known = directory_(); const auto& actor : {known->triggers, known->dispatcher}) {
    try {
      left += ask<triggers_left>(*system_, actor, troupe::retire_triggers{}, answer_limit).count;
    } catch (const error&) { // This node does not run that actor.
    }
  }
  return left;
}

void node_client::announce_leave(bool is_drained) const {
  try {
    ask<done>(*system_, directory_()->peers, leave{is_drained}, goodbye_limit);
  } catch (const error&) { // The other nodes will learn from Kubernetes that this one is gone.
  }
}

} // namespace troupe::api
