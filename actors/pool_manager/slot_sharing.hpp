#pragma once

#include "actors/pool_manager/load_back_off.hpp"
#include "actors/pool_manager/worker_set.hpp"

#include <map>

namespace troupe::actors {

/// Divides the slots of one function's workers among routers. A lookup gets free slots if there are
/// any, then other routers' unused slots, then a new worker, and lastly a turn at busy slots.
class slot_sharing {
public:
  slot_sharing(worker_set& workers, load_back_off& back_off)
      : workers_{workers}, back_off_{back_off} {}

  void receive(const lookup& request);
  void receive(const slots_offered& message);
  /// Forgets what the router has asked for, which it will repeat.
  void reset_router(const std::string& router);
  void remove_router(const std::string& router) { routers_.erase(router); }
  /// Routers are told these times, to judge how long a caller should wait for a free slot.
  void note_start(duration start_took, duration load_took);

  /// `requestsPerPod` has grown by `extra`.
  void widen_leases(std::uint32_t extra, scheduling_pass& pass);
  /// Hands out the slots that are free, and fails the lookups that nothing can answer soon.
  void distribute(scheduling_pass& pass);
  /// Asks other routers for slots that they do not use.
  void borrow(bool can_share, scheduling_pass& pass);
  void take_turns(scheduling_pass& pass);
  /// Has the routers try again at once after failed loads.
  void end_back_off(scheduling_pass& pass);

  /// The workers that lookups still want after borrowing.
  [[nodiscard]] std::size_t unmet_demand();
  [[nodiscard]] bool has_lookups() const;
  [[nodiscard]] bool has_several_routers() const { return routers_.size() > 1; }

private:
  using worker = worker_set::worker;
  using share = worker_set::share;

  struct demand {
    lookup request;
    bool has_borrowed = false;
    std::vector<std::string> lenders = {}; ///< The routers whose offers are awaited.
    time_point offers_due = {};
    time_point ask_after = {};

    /// A demand justifies a new worker only once borrowing has failed to meet it.
    [[nodiscard]] bool needs_new_worker() const { return has_borrowed && lenders.empty(); }
  };

  struct client {
    std::optional<demand> wants = {};
    std::uint64_t answered = 0; ///< Its last attempt that we closed.
    time_point granted_at = {};
    time_point turn_ends = {}; ///< Until then it is not pressed for slots.
    time_point asked_at = {};
    std::uint64_t held = 0; ///< Slots that it could pass on, as of the last `count_holdings`.
  };

  using named_client = std::map<std::string, client>::value_type;

  void count_holdings();
  [[nodiscard]] std::vector<named_client*> requesters();
  [[nodiscard]] std::vector<named_client*> holders(const scheduling_pass& pass);
  void narrow_leases(scheduling_pass& pass);
  void answer_lookups(scheduling_pass& pass);
  [[nodiscard]] lease grant(worker& one, const std::string& router, std::uint32_t slots,
                            scheduling_pass& pass);
  [[nodiscard]] std::uint32_t largest_grant(const scheduling_pass& pass) const;
  void spread(scheduling_pass& pass);
  void fail_lookups(scheduling_pass& pass);
  void ask(named_client& lender, std::uint64_t slots, duration if_idle_for, scheduling_pass& pass);

  worker_set& workers_;
  load_back_off& back_off_;
  std::map<std::string, client> routers_;
  duration start_took_{};
  duration load_took_{};
};

} // namespace troupe::actors
