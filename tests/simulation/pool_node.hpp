#pragma once

#include "actors/pool/warm_pool.hpp"
#include "actors/pool_manager/scheduler.hpp"
#include "tests/simulation/node.hpp"

namespace troupe::simulation {

/// The real `scheduler` and `warm_pool`, with what their actors and a launcher do around them.
class pool_node final : public node {
public:
  pool_node(world& around, const std::string& node_name);

  /// Starts a pool manager, in place of any that it has.
  void take_office(term term_number);
  void step_down();
  void worker_ended(const worker_id& worker);
  void see_function(std::size_t function, std::size_t version) override;

  [[nodiscard]] bool is_eligible() const { return mesh_.is_eligible_to_lead(); }
  [[nodiscard]] term term_number() const { return office_ ? office_->term_number : 0; }
  /// Null unless it holds the role.
  [[nodiscard]] const actors::scheduler* decisions() const;

private:
  struct held_term {
    term term_number = 0;
    actors::scheduler machine;
    actors::warm_pool pool = {};
    std::size_t wanted_generic = 0;
    std::size_t generic = 0;
    std::map<claim_id, worker_id> loads = {};
    time_point alarm = never;
    time_point pool_alarm = never;
    lane mailbox = {};
    lane to_pool = {};
    lane to_launcher = {};
    lane to_peers = {};
  };

  void receive(const to_pool_manager& news) override;

  /// Runs `what` after those sent that way before, unless this pool manager has ended by then.
  void send(lane held_term::*way, timeline::action what);
  void decide(const std::function<actors::scheduler::effects(actors::scheduler&)>& event);
  template <class Event>
  void tell_manager(const Event& event);
  template <class Event>
  void tell_pool(const Event& event);
  void perform(const actors::warm_pool::effects& effects);
  void refill();
  void load(const load_worker& order);
  void stop(const worker_id& worker);

  std::shared_ptr<held_term> office_;
  std::map<std::size_t, std::size_t> seen_versions_;
  std::uint64_t starts_ = 0;
};

} // namespace troupe::simulation
