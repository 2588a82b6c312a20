#include "api/node_client.hpp"

#include "messages/json.hpp"
#include "messages/protocols/directory.hpp"

#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>

#include <deque>
#include <thread>

namespace troupe::api {

namespace {

constexpr duration answer_limit = 30s;
constexpr duration describe_limit = 2s;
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

/// `visit` gets each actor and its state, or why it gave none.
template <class Visit>
void walk(caf::actor_system& system, const supervised_actor& root, Visit visit) {
  std::deque<child_actor> pending{{"supervisor", "supervisor", 0, root}};
  for (; !pending.empty(); pending.pop_front()) {
    description found;
    std::string problem;
    try {
      found = ask<description>(system, pending.front().handle, describe{}, describe_limit);
    } catch (const error& silent) {
      problem = silent.what();
    }
    pending.insert(pending.end(), found.children.begin(), found.children.end());
    visit(pending.front(), std::move(found.state), problem);
  }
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

boost::json::array node_client::describe_actors() const {
  boost::json::array actors;
  walk(*system_, directory_()->supervisor,
       [&](const child_actor& actor, boost::json::object state, const std::string& problem) {
         boost::json::object entry{{"node", name_},
                                   {"kind", actor.kind},
                                   {"name", actor.name},
                                   {"restarts", actor.restarts},
                                   {"state", std::move(state)}};
         if (!problem.empty())
           entry["error"] = problem;
         actors.push_back(std::move(entry));
       });
  return actors;
}

void node_client::restart_actor(const std::string& actor_kind, const std::string& name) const {
  if (actor_kind == "supervisor")
    throw error{errc::bad_request,
                "nothing would restart the supervisor; restart the node instead"};
  supervised_actor target;
  walk(*system_, directory_()->supervisor, [&](const child_actor& actor, const auto&, const auto&) {
    if (actor.kind == actor_kind && actor.name == name)
      target = actor.handle;
  });
  if (!target)
    throw error{errc::not_found,
                "there is no actor of kind '" + actor_kind + "' named '" + name + "'"};
  caf::anon_send_exit(target, caf::exit_reason::kill);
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

std::string node_client::fetch_from(const std::string& node, std::string target,
                                    duration patience) const {
  auto answer = send_to(node, {0, "GET", std::move(target)}, patience);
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
