#pragma once

#include "actors/pool_manager/fleet.hpp"
#include "messages/nodes.hpp"

#include <set>
#include <unordered_map>

namespace troupe::actors {

struct capacity {
  std::size_t max_workers = 256; ///< Loaded or loading, over all functions.
  std::size_t cores = 1;
};

/// The pool manager's decisions. Each function's `fleet` makes its own; this class hands events to
/// the right one, and shares the node's room between them.
class scheduler {
public:
  using effects = std::vector<scheduling_effect>;

  /// Claims and leases are numbered from `first_id`, which must differ from any predecessor's.
  scheduler(capacity limits, std::uint64_t first_id);

  /// Must come first. The workers count as leased until the expected routers have reported or gone.
  [[nodiscard]] effects adopt(const std::vector<loaded_worker>& running, time_point now);

  /// Nothing is started or stopped before the first update, since no function is known yet.
  [[nodiscard]] effects update(const std::vector<change<resolved_function>>& functions,
                               time_point now);

  /// For the messages of function actors.
  template <class Message>
  [[nodiscard]] effects receive(const Message& message, time_point now) {
    if (!pass_.joined.contains(message.from.router))
      return {};
    note_interest(message.from);
    return deliver(message.from.function_uid, message, now);
  }

  [[nodiscard]] effects receive(const routers_expected& routers, time_point now);
  [[nodiscard]] effects receive(const router_joined& router, time_point now);
  [[nodiscard]] effects receive(const router_reported& router, time_point now);
  [[nodiscard]] effects receive(const router_lost& router, time_point now);
  [[nodiscard]] effects receive(const router_gone& router, time_point now);
  [[nodiscard]] effects receive(const load_began& event, time_point now);
  [[nodiscard]] effects receive(const worker_loaded& event, time_point now);
  [[nodiscard]] effects receive(const load_failed& event, time_point now);
  [[nodiscard]] effects receive(const worker_gone& event, time_point now);
  [[nodiscard]] effects receive(const cpu_measured& event, time_point now);
  [[nodiscard]] effects pool_restarted(const std::string& pool_id, time_point now);
  [[nodiscard]] effects recycle(const std::string& function_uid, time_point now);
  [[nodiscard]] effects advance(time_point now);

  /// By function uid. Only functions that have workers, lookups or failures have one.
  [[nodiscard]] const std::map<std::string, fleet>& fleets() const { return fleets_; }

  /// The routers that may hold leases of which we know nothing.
  [[nodiscard]] const std::set<std::string>& awaited() const { return awaited_; }

  /// Null if there is no such function.
  [[nodiscard]] function_ptr function(const object_key& key) const;
  [[nodiscard]] const std::map<object_key, function_ptr>& functions() const { return by_key_; }

private:
  /// What is kept beside each fleet, so that no event has to visit all fleets.
  struct index_entry {
    std::size_t size = 0;
    time_point due = never;
    std::set<std::string> routers;
  };

  template <class Message>
  effects deliver(const std::string& uid, const Message& message, time_point now) {
    pass_.now = now;
    touch(uid).receive(message, pass_);
    return settle();
  }

  /// The function's fleet, which the next `settle` will look at.
  fleet& touch(const std::string& uid);
  template <class Change>
  void for_fleets_of(const std::string& router, time_point now, Change change);
  void note_interest(const holder& who);
  void end_adoption();
  void recount(const std::string& uid);
  void settle_fleet(const std::string& uid);
  effects settle();
  effects take_effects();

  // In scheduler_room.cpp.
  void make_room();

  capacity limits_;
  scheduling_pass pass_;
  bool knows_functions_ = false;
  std::map<object_key, function_ptr> by_key_;
  std::unordered_map<std::string, function_ptr> by_uid_;
  std::map<std::string, fleet> fleets_;
  std::set<std::string> unsettled_; ///< Fleets that were touched, and those that are starved.
  std::set<std::string> awaited_;
  bool is_adopting_ = false;
  bool has_missed_reports_ = false;

  std::unordered_map<std::string, index_entry> index_;
  std::set<std::pair<time_point, std::string>> deadlines_;
  std::unordered_map<claim_id, std::string> claimants_;
  std::unordered_map<worker_id, std::string> owners_;
  std::map<std::string, std::set<std::string>> fleets_of_; ///< By router.
  std::unordered_map<std::string, duration> last_loads_;   ///< The last load time, by uid.
  time_point progressed_at_;                               ///< When a worker last came or went.
  std::size_t size_ = 0;                                   ///< The sum of all fleets' sizes.
};

} // namespace troupe::actors
