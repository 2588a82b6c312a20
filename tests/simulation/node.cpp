#include "tests/simulation/node.hpp"

#include "base/overloaded.hpp"
#include "tests/simulation/world.hpp"

#include <caf/deep_to_string.hpp>
#include <caf/error.hpp>

namespace troupe::simulation {

using actors::mesh;

namespace {

template <class Message>
std::string text_of(const Message& one) {
  if constexpr (std::is_same_v<Message, router_lost> || std::is_same_v<Message, router_gone>)
    return {};
  else if constexpr (requires { one.index(); })
    return std::visit([](const auto& inner) { return text_of(inner); }, one);
  else
    return caf::deep_to_string(one);
}

} // namespace

node::node(world& around, node_identity me)
    : world_{around}, time_{around.time}, mesh_{std::move(me), time_.fresh_base()} {}

void node::at(time_point when, timeline::action what) {
  time_.at(when, [this, what = std::move(what)] {
    if (is_alive_ && is_paused_)
      held_up_.push_back(what);
    else if (is_alive_)
      what();
  });
}

void node::set_alarm(time_point& pending, time_point when, timeline::action what) {
  if (when >= pending)
    return;
  pending = when;
  at(when, [&pending, when, what = std::move(what)] {
    if (pending == when) {
      pending = never;
      what();
    }
  });
}

void node::see_members(const std::vector<member>& members) {
  mesh_.set_members(members, time_.now());
  settle();
}

void node::pause(duration length) {
  if (std::exchange(is_paused_, true))
    return;
  time_.after(length, [this] {
    is_paused_ = false;
    for (const auto& what : std::exchange(held_up_, {}))
      if (is_alive_)
        what();
  });
}

void node::end() {
  is_alive_ = false;
  // What it has sent may still arrive.
  for (const auto& [to, open] : connections_)
    if (const auto back = open->remote->connections_.find(name());
        back != open->remote->connections_.end() && back->second->remote == this)
      open->remote->notice_loss(*this, back->second, 4s);
}

void node::disconnect(node& other, duration noticed_within) {
  for (const auto& [from, to] : {std::pair{this, &other}, {&other, this}}) {
    const auto open = from->connections_.find(to->name());
    if (open != from->connections_.end() && open->second->remote == to) {
      open->second->is_broken = true;
      from->notice_loss(*to, open->second, noticed_within);
    }
  }
}

void node::notice_loss(node& other, const std::shared_ptr<connection>& lost, duration within) {
  at(time_.now() + time_.up_to(within), [this, &other, lost] {
    if (const auto open = connections_.find(other.name());
        open != connections_.end() && open->second == lost) {
      connections_.erase(open);
      mesh_.lose(other.name(), "lost", time_.now());
      settle();
    }
  });
}

void node::dial(const std::string& to) {
  at(time_.now() + time_.up_to(world_.link_delay), [this, to] {
    auto* remote = world_.reach(*this, to);
    if (remote != nullptr) {
      disconnect(*remote, 0s);
      connections_[to] = std::make_shared<connection>(connection{remote});
      remote->connections_[name()] = std::make_shared<connection>(connection{this});
    }
    mesh_.dialed(to, remote != nullptr ? std::nullopt : std::optional{failure{}}, time_.now());
    settle();
  });
}

void node::transmit(const std::string& to, std::function<void(node&)> deliver) {
  const auto found = connections_.find(to);
  if (found == connections_.end() || found->second->is_broken)
    return;
  const auto open = found->second;
  ++world_.messages_sent;
  open->remote->at(open->way.arrival(time_, world_.link_delay),
                   [open, deliver = std::move(deliver)] {
                     if (!open->is_broken)
                       deliver(*open->remote);
                   });
}

void node::post(const std::string& to, const message& content) {
  if (const auto other = mesh_.peers().find(to);
      other != mesh_.peers().end() && other->second.link != 0)
    transmit(to,
             [link = other->second.link, content](node& remote) { remote.unpack(link, content); });
}

void node::unpack(std::uint64_t link, const message& content) {
  const auto* sender = mesh_.on_link(link);
  if (sender == nullptr)
    return;
  const auto from = sender->identity.name;
  world_.note(name(), [&] { return "hears from " + from + ": " + text_of(content); });
  std::visit(overloaded{[&](const held_roles& holds) {
                          mesh_.receive(from, holds);
                          settle();
                        },
                        [&](const goodbye& farewell) {
                          mesh_.receive(from, farewell, time_.now());
                          settle();
                        },
                        [&](const to_pool_manager& news) { receive(news); },
                        [&](const to_router& news) {
                          if (from == mesh_.leader())
                            receive(news);
                        }},
             content);
}

void node::announce(const held_roles& holds) {
  holds_ = holds;
  mesh_.receive(name(), holds);
  for (const auto& [to, other] : mesh_.peers())
    post(to, holds);
  settle();
}

void node::settle() {
  const overloaded carry_out{
      [&](const mesh::dial& order) { dial(order.name); },
      [&](const hello& greeting) {
        transmit(greeting.to, [greeting](node& remote) {
          (void)remote.mesh_.receive(greeting, remote.time_.now());
          remote.settle();
        });
      },
      [&](const mesh::link_opened& event) { post(event.name, holds_); },
      [&](mesh::leader_changed) { leader_changed(); },
      [&](const router_lost& news) {
        if (world_.planted == bug::leases_end_with_their_link)
          receive(router_gone{news.name, router_exit::drained});
        else
          receive(news);
      },
      [&](const router_gone& news) {
        world_.note(name(), [&] { return "takes " + news.name + " for gone"; });
        receive(news);
      },
      [&](const actors::wake_at& wake) { set_alarm(timer_, wake.when, [this] { settle(); }); },
      [](const auto&) {}};
  for (const auto& effect : mesh_.settle(time_.now()))
    std::visit(carry_out, effect);
}

} // namespace troupe::simulation
