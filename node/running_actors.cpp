#include "node/running_actors.hpp"

#include "actors/peers/through_peers.hpp"
#include "net/brokers/driver.hpp"
#include "net/io/sockets.hpp"

#include <caf/send.hpp>

namespace troupe::node {

namespace {

constexpr const char* not_serving = "the node is starting or stopping";

caf::actor_system_config& configured(caf::actor_system_config& config,
                                     const node_settings& settings) {
  if (settings.links)
    net::links::configure(config, settings.links->keys);
  // Work stealing spins while idle, and starves messages that come from outside the system.
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("scheduler.max-threads", std::min<std::size_t>(settings.cores, 8));
  config.set("scheduler.max-throughput", std::size_t{256});
  return config;
}

} // namespace

running_actors::running_actors(const node_settings& settings, actors::node_plan plan,
                               const std::optional<ledger::backend>& backend,
                               std::function<void()> on_death)
    : system_{configured(config_, settings)}, plan_{std::move(plan)} {
  if (settings.links)
    links_.emplace(system_, net::resolve(settings.links->listen).front(),
                   [directory = plan_.directory] {
                     return caf::actor_cast<peer_actor>(directory->load()->peers);
                   });
  plan_.links = services();
  plan_.scope.max_workers = settings.max_workers;
  if (backend)
    plan_.suppliers.ledger =
        ledger_
            .emplace(
                *backend, [known = plan_.scope.deliveries] { return known->load(); },
                plan_.own_duty)
            .for_actors();
  turns_.emplace(surroundings(settings.links.has_value()));
  plan_.suppliers.subscribe = std::bind_front(net::subscribe, std::ref(subscriptions_));
  supervisor_ = actors::spawn_supervisor(system_, plan_);
  supervisor_->attach_functor([on_death = std::move(on_death)](const caf::error& why) {
    if (why != caf::exit_reason::user_shutdown)
      on_death();
  });
}

running_actors::~running_actors() {
  caf::anon_send_exit(supervisor_, caf::exit_reason::user_shutdown);
  system_.await_all_actors_done();
  turns_->stop();
  // Slot boards hold actor handles, which must not outlive the actor system.
  plan_.routes->store({});
}

api::node_client running_actors::client() {
  return {system_, plan_.identity.name,
          [directory = plan_.directory] { return directory->load(); }};
}

void running_actors::enter(duty::phase next) {
  plan_.own_duty->enter(next);
  caf::anon_send(caf::actor_cast<caf::typed_actor<caf::reacts_to<wake_up>>>(supervisor_),
                 wake_up{});
}

link_services running_actors::services() {
  const auto dial = [this](const endpoint& to, const link_services::dial_result& then) {
    links_.value().dial(to, then);
  };
  const auto answer = [this](const node_query& query, const link_services::query_result& then) {
    if (!api_.use([&](api::service& api) { api.answer(query, then); }))
      then(failure{errc::unavailable, not_serving});
  };
  return {dial,
          answer,
          {[this](function_call wanted, call_service::listener then) {
             turns_->call(std::move(wanted), std::move(then));
           },
           [this](call_id id) { turns_->withdraw(id); }}};
}

turns::function_finder running_actors::function_finder() const {
  return [routes = plan_.routes](const object_key& function) {
    const auto table = routes->load();
    const auto& board = table->pick_board({function});
    return board ? board->function() : nullptr;
  };
}

turns::surroundings running_actors::surroundings(bool has_links) {
  const auto call = [this](function_call wanted, const call_service::listener& then) {
    const auto id = wanted.id;
    if (!server_.use([&](net::server& server) { server.place_call(std::move(wanted), then); }))
      then({id, call_disposition::not_sent, not_serving});
  };
  const auto withdraw = [this](call_id id) {
    server_.use([id](net::server& server) { server.withdraw(id); });
  };
  turns::surroundings around{
      .find = function_finder(), .workers = {call, withdraw}, .own_duty = plan_.own_duty};
  if (has_links)
    around.owners = actors::through_peers(plan_.directory);
  if (ledger_)
    around.submit = std::bind_front(&ledger::service::submit_work, &*ledger_);
  return around;
}

} // namespace troupe::node
