#include "api/node_client.hpp"

#include "api/actor_census.hpp"
#include "messages/json.hpp"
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
Reply ask(caf::actor_system& system, const Handle& actor, Message message, duration patience) {
  if (!actor)
    throw error{errc::unavailable, "the node is starting or stopping"};
  Reply reply;
  std::optional<failure> problem;
  const caf::scoped_actor self{system};
  self->request(actor, patience, std::move(message))
      .receive([&](Reply& answer) { reply = std::move(answer); },
               [&](const caf::error& why) { problem = to_failure(why); });
  if (problem)
    throw error{problem->code, problem->message};
  return reply;
}

/// For requests that are safe to repeat.
template <class Work>
auto through_restarts(duration patience, Work work) {
  for (const auto deadline = steady_clock::now() + patience;;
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
  return through_restarts(describe_limit, [&] {
    return ask<stored_object>(*system_, directory_()->store, request, answer_limit);
  });
}

object_page node_client::list(const list_objects& request) const {
  return through_restarts(describe_limit, [&] {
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
  return through_restarts(describe_limit, [&] {
    return ask<log_lines>(*system_, directory_()->launcher, request, answer_limit);
  });
}

void node_client::await_effect(kind what, const object_key& key, store_version version,
                               duration patience) const {
  through_restarts(patience, [&] {
    const auto directory = directory_();
    await_listeners(*system_, *directory, {what, key, version});
    ask<done>(*system_, directory->store, flush{}, effect_slice);
  });
}

bool node_client::await_first_sync(duration patience) const {
  try {
    through_restarts(patience, [&] { await_listeners(*system_, *directory_(), {kind::function}); });
    return true;
  } catch (const error&) {
    return false;
  }
}

std::shared_ptr<const changes> node_client::catalog() const {
  try {
    return through_restarts(describe_limit, [&] {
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

std::size_t node_client::recycle(const object_key& function) const {
  return ask<workers_recycled>(*system_, directory_()->pool_manager, recycle_workers{function},
                               answer_limit)
      .count;
}

actor_census node_client::census(const std::vector<std::string>& kinds) const {
  return {*system_, directory_()->supervisor, kinds};
}

void node_client::restart_actor(const std::string& actor_kind, const std::string& name) const {
  if (actor_kind == "supervisor")
    throw error{errc::bad_request,
                "nothing would restart the supervisor; restart the node instead"};
  auto all = census({actor_kind});
  const auto target = std::ranges::find_if(all.actors(), [&](const counted_actor& one) {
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
  return through_restarts(describe_limit, [&] {
    return ask<node_list>(*system_, directory_()->peers, list_nodes{}, effect_slice);
  });
}

admin_response node_client::send_to(const std::string& node, admin_request request,
                                    duration patience) const {
  return ask<admin_response>(*system_, directory_()->peers, ask_node{node, std::move(request)},
                             patience);
}

std::string node_client::fetch_from(const std::string& node, std::string target, duration patience,
                                    std::string method) const {
  auto answer = send_to(node, {0, std::move(method), std::move(target)}, patience);
  if (answer.status != 200)
    throw error{errc::unavailable, text_at(json_or_null(answer.body), {"message"})};
  return std::move(answer.body);
}

std::size_t node_client::retire_triggers() const {
  try {
    return ask<triggers_left>(*system_, directory_()->triggers, troupe::retire_triggers{},
                              answer_limit)
        .count;
  } catch (const error&) { // This node does not run them.
    return 0;
  }
}

void node_client::say_goodbye(bool is_drained) const {
  try {
    ask<done>(*system_, directory_()->peers, leave{is_drained}, goodbye_limit);
  } catch (const error&) { // Those who have not heard will learn of it from Kubernetes.
  }
}

} // namespace troupe::api
