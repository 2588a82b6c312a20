#include "tests/simulation/pool_node.hpp"

#include "base/overloaded.hpp"
#include "tests/simulation/world.hpp"

namespace troupe::simulation {

using actors::scheduler;

pool_node::pool_node(world& around, const std::string& node_name)
    : node{around, around.identity_of(node_name, role::pool)} {}

const scheduler* pool_node::decisions() const {
  return office_ ? &office_->machine : nullptr;
}

void pool_node::send(lane held_term::*way, timeline::action what) {
  at(((*office_).*way).arrival(time_, world_.mailbox_delay),
     [this, sender = office_, what = std::move(what)] {
       if (sender == office_)
         what();
     });
}

template <class Event>
void pool_node::tell_manager(const Event& event) {
  send(&held_term::mailbox, [this, event] {
    decide([&](scheduler& machine) { return machine.receive(event, time_.now()); });
  });
}

template <class Event>
void pool_node::tell_pool(const Event& event) {
  send(&held_term::to_pool, [this, event] { perform(office_->pool.receive(event, time_.now())); });
}

void pool_node::take_office(term term_number) {
  world_.note(name(), [&] { return "takes office in term " + std::to_string(term_number); });
  office_ =
      std::make_shared<held_term>(held_term{term_number, {world_.limits, time_.fresh_base()}});
  const auto running = world_.adopt_workers();
  decide([&](scheduler& machine) { return machine.adopt(running, time_.now()); });
  tell_manager(world_.planted == bug::a_successor_awaits_no_router ? routers_expected{}
                                                                   : mesh_.living_routers());
  send(&held_term::mailbox, [this] {
    std::vector<change<resolved_function>> all;
    for (std::size_t i = 0; i < world_.function_count(); ++i) {
      const auto seen = seen_versions_.find(i);
      all.push_back({world_.version_of(i, 0)->meta().key,
                     world_.version_of(i, seen == seen_versions_.end() ? 0 : seen->second)});
    }
    decide([&](scheduler& machine) { return machine.update(all, time_.now()); });
  });
  perform(office_->pool.set_size(world_.pool_size, time_.now()));
  announce({term_number, ++starts_, 0});
}

void pool_node::step_down() {
  office_.reset();
  announce({});
}

void pool_node::see_function(std::size_t function, std::size_t version) {
  seen_versions_[function] = version;
  if (office_)
    send(&held_term::mailbox, [=, this] {
      decide([&](scheduler& machine) {
        return machine.update(
            {{world_.version_of(function, 0)->meta().key, world_.version_of(function, version)}},
            time_.now());
      });
    });
}

void pool_node::receive(const to_pool_manager& news) {
  world_.count(news);
  if (office_)
    std::visit([this](const auto& one) { tell_manager(one); }, news);
}

void pool_node::worker_ended(const worker_id& worker) {
  if (office_)
    tell_manager(worker_gone{worker});
}

void pool_node::decide(const std::function<scheduler::effects(scheduler&)>& event) {
  const auto began = steady_clock::now();
  const auto effects = event(office_->machine);
  world_.deciding_took += steady_clock::now() - began;

  const overloaded carry_out{
      [&](const actors::claim_worker& claim) { tell_pool(claim); },
      [&](const actors::withdraw_claim& claim) { tell_pool(claim.cancel); },
      [&](const stop_worker& order) {
        send(&held_term::to_launcher, [=, this] { stop(order.worker); });
      },
      [&](const measure_cpu& order) {
        at(time_.now() + 100ms, [this, requester = office_, uid = order.function_uid] {
          if (requester == office_)
            tell_manager(cpu_measured{uid, time_.one_in(4)});
        });
      },
      [](const actors::load_health&) {},
      [](const load_observed&) {},
      [&](const actors::wake_at& wake) {
        set_alarm(office_->alarm, wake.when, [this, io_handler = office_] {
          if (io_handler == office_)
            decide([&](scheduler& machine) { return machine.advance(time_.now()); });
        });
      },
      [&](const auto& news) {
        send(&held_term::to_peers, [this, news] { post(news.to.router, to_router{news}); });
      }};
  for (const auto& effect : effects)
    std::visit(carry_out, effect);
}

void pool_node::perform(const actors::warm_pool::effects& effects) {
  const auto launcher = [this](timeline::action what) {
    send(&held_term::to_launcher, std::move(what));
  };
  const overloaded carry_out{[&](actors::warm_pool::resize to) {
                               launcher([this, to] {
                                 office_->wanted_generic = to.size;
                                 refill();
                               });
                             },
                             [&](const load_worker& order) {
                               tell_manager(actors::load_began{order.claim});
                               launcher([this, order] { load(order); });
                             },
                             [&](abort_load order) {
                               launcher([this, order] {
                                 if (const auto aborted = office_->loads.extract(order.claim)) {
                                   stop(aborted.mapped());
                                   tell_manager(load_failed{order.claim, {errc::interrupted, {}}});
                                 }
                               });
                             },
                             [&](const stop_worker&) { launcher([this] { --office_->generic; }); },
                             [&](const load_failed& refusal) { tell_manager(refusal); },
                             [&](const actors::wake_at& wake) {
                               set_alarm(office_->pool_alarm, wake.when,
                                         [this, io_handler = office_] {
                                           if (io_handler == office_)
                                             perform(office_->pool.advance(time_.now()));
                                         });
                             }};
  for (const auto& effect : effects)
    std::visit(carry_out, effect);
}

void pool_node::refill() {
  for (; office_->generic < office_->wanted_generic; ++office_->generic)
    at(std::max(time_.now(), world_.dry_until) + time_.up_to(2s), [this, owner = office_] {
      if (owner == office_)
        tell_pool(worker_ready{world_.new_worker_id()});
    });
}

void pool_node::load(const load_worker& order) {
  --office_->generic;
  refill();
  if (world_.current_term() != office_->term_number)
    return;
  world_.begin_load(order.worker, order.function);
  office_->loads[order.claim] = order.worker;
  const auto took = 5ms + time_.up_to(400ms);
  at(time_.now() + took, [this, owner = office_, order, took] {
    if (owner != office_ || office_->loads.erase(order.claim) == 0)
      return;
    if (const auto loaded = world_.finish_load(order.worker))
      tell_manager(worker_loaded{order.claim, *loaded, took});
    else
      tell_manager(load_failed{order.claim, {errc::load_failed, {}}});
  });
}

/// A deposed pool manager's writes do not reach the cluster.
void pool_node::stop(const worker_id& worker) {
  if (world_.current_term() == office_->term_number)
    world_.stop(worker);
}

} // namespace troupe::simulation
