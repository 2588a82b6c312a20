#pragma once

#include "actors/function/admission.hpp"
#include "actors/router/report_tracker.hpp"
#include "tests/simulation/node.hpp"

namespace troupe::simulation {

/// The real boards and `admission`s, with what the router, its function actors and the I/O threads
/// do around them.
class router_node final : public node {
public:
  router_node(world& around, const std::string& node_name);

  void call(std::size_t function, duration length, bool is_well_behaved);
  void restart_function_actor(std::size_t function);
  /// Takes no more calls, and ends with a goodbye once it has none.
  void drain();

  void see_function(std::size_t function, std::size_t version) override;
  void end() override;

  [[nodiscard]] bool holds_anything() const;

private:
  struct hosted {
    dispatch::board_ptr board;
    std::size_t version = 0;
    std::optional<actors::admission> machine = {}; ///< None while it has no actor.
    time_point alarm = never;
    lane mailbox = {};
  };

  struct open_call {
    std::size_t function = 0;
    duration length{};
    bool is_well_behaved = true;
    dispatch::slot place = {};
  };

  void receive(const to_router& news) override;
  void leader_changed() override;

  hosted& host(std::size_t function);
  void spawn(hosted& function);
  void tell(hosted& function, std::function<void(actors::admission&)> handle);
  void perform(hosted& function, const actors::admission::effects& effects);
  void retire_actor(hosted& function);
  void pass_up(const to_pool_manager& news);
  void confirm_if_reported();
  void answered(std::size_t id, dispatch::slot_or_failure answer);
  void finish(std::size_t id, worker_health health);
  void close(std::size_t id);

  std::map<std::string, hosted> functions_; ///< By uid.
  std::map<std::size_t, std::size_t> seen_versions_;
  std::map<std::size_t, open_call> calls_;
  actors::report_tracker report_tracker_;
  lane to_peers_;
  lane from_peers_;
  bool is_draining_ = false;
};

} // namespace troupe::simulation
