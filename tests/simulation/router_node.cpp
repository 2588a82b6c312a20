#include "tests/simulation/router_node.hpp"

#include "base/overloaded.hpp"
#include "tests/simulation/world.hpp"

namespace troupe::simulation {

using actors::admission;

router_node::router_node(world& around, const std::string& node_name)
    : node{around, around.identity_of(node_name, role::router)},
      report_tracker_{time_.fresh_base()} {}

router_node::hosted& router_node::host(std::size_t function) {
  const auto [place, is_new] = functions_.try_emplace(world_.uid_of(function));
  auto& one = place->second;
  if (is_new) {
    one.board = std::make_shared<dispatch::slot_board>(world_.version_of(function, 0));
    one.board->set_function(world_.version_of(function, one.version = seen_versions_[function]));
    one.board->set_owner([this, &one](const dispatch::board_ptr&) {
      at(one.mailbox.arrival(time_, world_.mailbox_delay), [this, &one] {
        if (!one.machine && one.board->function())
          spawn(one);
        if (one.machine)
          perform(one, one.machine->advance(time_.now()));
      });
    });
  }
  return one;
}

void router_node::spawn(hosted& function) {
  function.machine.emplace(name(), function.board);
  perform(function, function.machine->report(report_tracker_.ask(function.board->function_uid())));
}

void router_node::restart_function_actor(std::size_t function) {
  if (auto& one = host(function); one.machine) {
    world_.note(name(), [] { return "restarts a function actor"; });
    world_.excuse_runaways(*this);
    spawn(one);
    tell(one, [this, &one](admission& machine) { perform(one, machine.advance(time_.now())); });
  }
}

void router_node::tell(hosted& function, std::function<void(admission&)> handle) {
  at(function.mailbox.arrival(time_, world_.mailbox_delay),
     [&function, handle = std::move(handle)] {
       if (function.machine)
         handle(*function.machine);
     });
}

void router_node::perform(hosted& function, const admission::effects& effects) {
  const overloaded carry_out{[&](const actors::wake_at& wake) {
                               set_alarm(function.alarm, wake.when, [this, &function] {
                                 if (function.machine)
                                   perform(function, function.machine->advance(time_.now()));
                               });
                             },
                             [&](const holdings& report) {
                               pass_up(report);
                               report_tracker_.heard(report);
                               confirm_if_reported();
                             },
                             [&](const auto& news) { pass_up(news); }};
  for (const auto& effect : effects)
    std::visit(carry_out, effect);
  if (function.machine->finished())
    retire_actor(function);
}

void router_node::retire_actor(hosted& function) {
  function.machine.reset();
  function.board->watch_queue();
  report_tracker_.forget(function.board->function_uid());
  confirm_if_reported();
}

void router_node::pass_up(const to_pool_manager& news) {
  if (world_.planted == bug::a_return_is_forgotten &&
      std::holds_alternative<lease_returned>(news) && time_.one_in(20))
    return;
  at(to_peers_.arrival(time_, world_.mailbox_delay), [this, news] { post(mesh_.leader(), news); });
}

void router_node::confirm_if_reported() {
  if (report_tracker_.close_if_complete())
    pass_up(router_reported{name()});
}

void router_node::leader_changed() {
  at(from_peers_.arrival(time_, world_.mailbox_delay), [this] {
    pass_up(router_joined{name()});
    report_tracker_.open();
    for (auto& [uid, function] : functions_) {
      if (!function.machine)
        continue;
      tell(function, [this, &one = function, round = report_tracker_.ask(uid)](admission& machine) {
        machine.is_blank() ? retire_actor(one) : perform(one, machine.report(round));
      });
    }
    confirm_if_reported();
  });
}

void router_node::receive(const to_router& news) {
  const auto pass_on = [this]<class Message>(const Message& about) {
    const auto found = functions_.find(about.to.function_uid);
    if (found != functions_.end() && found->second.machine) {
      tell(found->second, [this, &one = found->second, about](admission& machine) {
        perform(one, machine.receive(about, time_.now()));
      });
    } else if (found != functions_.end() && found->second.board->function()) {
      if constexpr (!std::is_same_v<Message, holdings_noted>)
        spawn(found->second);
    } else if constexpr (std::is_same_v<Message, lease_recalled>) {
      pass_up(lease_returned{about.to, about.id});
    }
  };
  at(from_peers_.arrival(time_, world_.mailbox_delay), [=] { std::visit(pass_on, news); });
}

void router_node::see_function(std::size_t function, std::size_t version) {
  seen_versions_[function] = version;
  if (!functions_.contains(world_.uid_of(function)))
    return;
  auto& one = host(function);
  if (world_.planted != bug::a_board_misses_updates || version == world_.deleted_version(function))
    one.board->set_function(world_.version_of(function, version));
  one.version = version;
  tell(one, [this, &one](admission& machine) { perform(one, machine.advance(time_.now())); });
}

void router_node::call(std::size_t function, duration length, bool is_well_behaved) {
  const auto board = host(function).board;
  const auto known = board->function();
  if (!known || is_draining_)
    return;
  const auto id = world_.open_call();
  calls_[id] = {function, length, is_well_behaved};
  if (auto place = board->try_take())
    return answered(id, std::move(place));
  const auto ticket = board->wait(
      {time_.now(), time_.now() + known->scaling().start_timeout,
       [this, id](dispatch::slot_or_failure answer) { answered(id, std::move(answer)); }},
      1000);
  if (is_well_behaved || !time_.one_in(8))
    return;
  at(time_.now() + time_.up_to(1s), [this, id, board, ticket] {
    if (const auto waiting = calls_.find(id); waiting != calls_.end() && !waiting->second.place) {
      board->hang_up(ticket);
      world_.answer(id, outcome::hung_up);
      close(id);
    }
  });
}

void router_node::answered(std::size_t id, dispatch::slot_or_failure answer) {
  if (!is_alive())
    return;
  auto* granted = std::get_if<dispatch::slot>(&answer);
  world_.answer(id, granted != nullptr ? outcome::served : outcome::refused);
  if (granted == nullptr)
    return close(id);
  auto& open = calls_.at(id);
  open.place = std::move(*granted);
  const auto seen = world_.version_of(open.function, host(open.function).version);
  if (!world_.enter(open.place.held().worker, id, *this, seen.get()))
    return at(time_.now(), [this, id] { finish(id, worker_health::broken); });
  const auto times_out = !open.is_well_behaved && time_.one_in(40);
  at(time_.now() + open.length, [this, id, times_out] {
    finish(id, times_out ? worker_health::broken : worker_health::healthy);
  });
}

void router_node::finish(std::size_t id, worker_health health) {
  auto place = std::move(calls_.at(id).place);
  world_.leave(place.held().worker, id, health);
  place.release(time_.now(), health);
  close(id);
}

void router_node::close(std::size_t id) {
  calls_.erase(id);
  if (is_draining_ && calls_.empty())
    drain();
}

void router_node::drain() {
  is_draining_ = true;
  if (!calls_.empty())
    return;
  at(time_.now() + 2 * world_.mailbox_delay, [this] {
    mesh_.leave();
    for (const auto& [to, other] : mesh_.peers())
      post(to, goodbye{true});
    world_.replace(*this);
  });
}

void router_node::end() {
  node::end();
  for (const auto& [id, open] : calls_)
    if (!open.place)
      world_.answer(id, outcome::lost_with_its_router);
  for (auto& [uid, function] : functions_) {
    function.board->set_owner(nullptr);
    function.board->set_function(nullptr);
  }
  calls_.clear();
}

bool router_node::holds_anything() const {
  return !calls_.empty() || std::any_of(functions_.begin(), functions_.end(), [](const auto& one) {
    return !one.second.board->leases().empty() || one.second.board->waiting() > 0;
  });
}

} // namespace troupe::simulation
