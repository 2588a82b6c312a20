#pragma once

#include "actors/peers/mesh.hpp"
#include "tests/simulation/timeline.hpp"

#include <deque>
#include <memory>

namespace troupe::simulation {

class world;

using to_pool_manager =
    std::variant<router_joined, router_reported, holdings, lookup, lease_returned, lease_kept,
                 slots_offered, router_lost, router_gone>;
using to_router = std::variant<holdings_noted, lookup_answered, lookup_failed, lease_recalled,
                               lease_resized, slots_wanted>;
using message = std::variant<held_roles, goodbye, to_pool_manager, to_router>;

/// One life of a node: the real `mesh`, and what the peers actor does around it.
class node {
public:
  node(world& around, node_identity me);
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  virtual ~node() = default;

  [[nodiscard]] const std::string& name() const { return mesh_.me().name; }
  [[nodiscard]] bool is_alive() const { return is_alive_; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }

  /// Runs `what` in this process: later if it is paused, and never if it has ended.
  void at(time_point when, timeline::action what);

  void see_members(const std::vector<member>& members);
  /// That version of the function with that number is the newest that it knows.
  virtual void see_function(std::size_t function, std::size_t version) = 0;

  void pause(duration length);
  virtual void end();

  /// The connection is broken. Each side notices in its own time.
  void disconnect(node& other, duration noticed_within);

protected:
  /// Runs `what` at the earliest time asked for, as an actor's alarm clock does.
  void set_alarm(time_point& pending, time_point when, timeline::action what);
  void post(const std::string& to, const message& content);
  void announce(const held_roles& holds);
  void settle();

  virtual void receive(const to_pool_manager& /*news*/) {}
  virtual void receive(const to_router& /*news*/) {}
  virtual void leader_changed() {}

  world& world_;
  timeline& time_;
  actors::mesh mesh_;

private:
  struct connection {
    node* remote = nullptr;
    bool is_broken = false;
    lane way = {};
  };

  void dial(const std::string& to);
  void transmit(const std::string& to, std::function<void(node&)> deliver);
  void unpack(std::uint64_t link, const message& content);
  void notice_loss(node& other, const std::shared_ptr<connection>& lost, duration within);

  std::map<std::string, std::shared_ptr<connection>> connections_;
  held_roles holds_;
  time_point timer_ = never;
  std::deque<timeline::action> held_up_;
  bool is_alive_ = true;
  bool is_paused_ = false;
};

} // namespace troupe::simulation
