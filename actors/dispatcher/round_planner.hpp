#pragma once

#include "actors/moment.hpp"
#include "actors/wake_at.hpp"
#include "messages/stored_calls.hpp"

#include <map>

namespace troupe::actors {

/// Decides when the dispatcher goes to the ledger, and for what. One round is under way at a time,
/// and reports every result that has gathered. Of the calls that wait, it knows only when each
/// backlog is next due, so its memory does not grow with them.
class round_planner {
public:
  using effect = std::variant<delivery_round, function_call, call_withdrawn, wake_at>;

  // Events. Each only records; `advance` returns the effects.

  void heard(const backlog_news& news, moment now);
  /// Has every backlog looked at, no later than then.
  void survey_by(time_point when) { survey_at_ = std::min(survey_at_, when); }
  /// Its limits may have risen, or it may work again.
  void function_changed(const object_key& function);
  void abandon(const object_key& keyspace) { abandoned_.push_back(keyspace); }
  void answered(call_result result, time_point now);
  void round_ended(outcome<round_reply> result, moment now);
  /// No further call starts, and those that still wait for a worker are given back.
  void retire();

  [[nodiscard]] std::vector<effect> advance(time_point now);

  [[nodiscard]] std::size_t in_flight() const { return running_.size(); }
  [[nodiscard]] std::size_t backlogs() const { return backlogs_.size(); }
  /// What a node that stops should wait for. It does not wait for a ledger that is down.
  [[nodiscard]] std::size_t unfinished() const;
  /// Why the last round failed. Empty if it did not.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

private:
  struct backlog {
    time_point due = never; ///< As the ledger has said. A round that asks about it resets this.
    bool is_blocked = false;
    time_point paused_until = {}; ///< After a call that did not arrive.
    duration pause = {};
    std::uint64_t last_served = 0;

    [[nodiscard]] time_point ready_at() const {
      return is_blocked ? never : std::max(due, paused_until);
    }
  };

  struct attempt {
    call_serial serial = 0;
    std::uint32_t number = 0;
    backlog_key from;
  };

  template <class Change>
  void change(const backlog_key& key, Change edit);
  [[nodiscard]] std::vector<backlog_key> backlogs_of(const object_key& function) const;
  void start(taken_call taken);
  [[nodiscard]] time_point next_round_at() const;
  [[nodiscard]] delivery_round plan_round(time_point now);

  std::map<backlog_key, backlog> backlogs_;
  std::set<std::pair<time_point, backlog_key>> line_; ///< By `ready_at`.
  std::map<call_id, attempt> running_;
  std::vector<attempt_result> results_;
  std::set<object_key> freed_; ///< The functions of `results_`.
  std::vector<object_key> abandoned_;
  std::optional<delivery_round> under_way_;
  time_point gather_until_;
  time_point survey_at_;
  time_point sweep_at_;
  time_point retry_at_;
  duration retry_pause_ = {};
  std::uint64_t served_ = 0;
  bool is_retiring_ = false;
  std::string trouble_;
  std::vector<effect> effects_;
};

} // namespace troupe::actors
