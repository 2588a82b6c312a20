#include "actors/dispatcher/round_planner.hpp"

#include "base/back_off.hpp"
#include "messages/call_ids.hpp"

#include <utility>

namespace troupe::actors {

namespace {

/// A sweep comes with a survey, which also corrects for a wall clock that has been set.
constexpr duration sweep_interval = 1min;

constexpr std::size_t max_wanted = 256;

/// While more calls run than have ended, results wait this long for others to share their commit.
constexpr duration gathering_time = 2ms;

duration longer(duration pause) {
  return std::clamp(2 * pause, back_off::first, back_off::longest);
}

} // namespace

template <class Change>
void round_planner::change(const backlog_key& key, Change edit) {
  auto& one = backlogs_[key];
  line_.erase({one.ready_at(), key});
  edit(one);
  if (one.ready_at() != never)
    line_.insert({one.ready_at(), key});
}

std::vector<backlog_key> round_planner::backlogs_of(const object_key& function) const {
  std::vector<backlog_key> keys;
  for (auto next = backlogs_.lower_bound({function});
       next != backlogs_.end() && next->first.function == function; ++next)
    keys.push_back(next->first);
  return keys;
}

void round_planner::heard(const backlog_news& news, moment now) {
  // Only ever earlier, since news may overtake the reply of a round that was committed before it.
  const auto wait = std::clamp<std::chrono::milliseconds>(news.due - now.wall, 0ms, 24h);
  change(news.key, [&](backlog& one) { one.due = std::min(one.due, now.steady + wait); });
}

void round_planner::function_changed(const object_key& function) {
  for (const auto& key : backlogs_of(function))
    change(key, [](backlog& one) { one = {.due = {}, .last_served = one.last_served}; });
}

void round_planner::answered(call_result result, time_point now) {
  const auto ended = running_.extract(result.id);
  if (!ended)
    return;
  const auto& [serial, number, from] = ended.mapped();
  const auto has_arrived = result.disposition != call_disposition::not_sent;
  change(from, [&](backlog& one) {
    if (has_arrived) {
      one.pause = {};
      one.paused_until = {};
    } else if (now >= one.paused_until) {
      one.pause = longer(one.pause);
      one.paused_until = now + one.pause;
    }
  });
  freed_.insert(from.function);
  if (results_.empty())
    gather_until_ = now + gathering_time;
  results_.push_back({serial, number, std::move(result)});
}

void round_planner::round_ended(outcome<round_reply> result, moment now) {
  auto round = std::exchange(under_way_, std::nullopt).value();
  if (const auto* why = std::get_if<failure>(&result)) {
    // The round may have been committed, and then has taken calls that we know nothing of.
    std::ranges::move(round.results, std::back_inserter(results_));
    std::ranges::move(round.abandoned_keyspaces, std::back_inserter(abandoned_));
    // A successor has taken over. The ledger works, and takes the results without a wish for more.
    if (is_retiring_ && why->code == errc::conflict)
      return;
    survey_at_ = {};
    retry_pause_ = longer(retry_pause_);
    retry_at_ = now.steady + retry_pause_;
    trouble_ = why->message;
    return;
  }
  retry_pause_ = {};
  trouble_.clear();
  auto& reply = std::get<round_reply>(result);
  for (const auto& news : reply.backlogs) {
    heard(news, now);
    change(news.key, [&](backlog& one) { one.is_blocked = news.is_blocked; });
  }
  for (auto& taken : reply.taken)
    start(std::move(taken));
  if (reply.has_more_to_sweep)
    sweep_at_ = {};
  if (round.sweeps)
    std::erase_if(backlogs_, [&](const auto& one) {
      return one.second.due == never && one.second.paused_until + sweep_interval < now.steady;
    });
}

void round_planner::start(taken_call taken) {
  const auto number = taken.call.attempt.number;
  if (is_retiring_) {
    results_.push_back({taken.serial, number, {.cause = "the node was stopping"}});
    return;
  }
  change(taken.from, [this](backlog& one) { one.last_served = ++served_; });
  taken.call.id = next_call_id();
  running_[taken.call.id] = {taken.serial, number, std::move(taken.from)};
  effects_.emplace_back(std::move(taken.call));
}

void round_planner::retire() {
  if (is_retiring_)
    return;
  is_retiring_ = true;
  for (const auto& [id, one] : running_)
    effects_.emplace_back(call_withdrawn{id});
}

std::size_t round_planner::unfinished() const {
  return running_.size() + (trouble_.empty() ? results_.size() + (under_way_ ? 1 : 0) : 0);
}

time_point round_planner::next_round_at() const {
  auto when = abandoned_.empty() ? never : time_point{};
  if (!results_.empty())
    when = std::min(when, results_.size() < running_.size() ? gather_until_ : time_point{});
  if (!is_retiring_)
    when = std::min({when, survey_at_, sweep_at_, line_.empty() ? never : line_.begin()->first});
  return std::max(when, retry_at_);
}

delivery_round round_planner::plan_round(time_point now) {
  delivery_round round{.results = std::exchange(results_, {}),
                       .abandoned_keyspaces = std::exchange(abandoned_, {})};
  if (is_retiring_)
    return round;
  round.sweeps = sweep_at_ <= now;
  if (round.sweeps)
    sweep_at_ = now + sweep_interval;
  if (round.sweeps || survey_at_ <= now) {
    survey_at_ = never;
    auto& held = round.held.emplace();
    for (const auto& [id, one] : running_)
      held.insert(one.serial);
  }
  for (const auto& function : std::exchange(freed_, {}))
    for (const auto& key : backlogs_of(function))
      change(key, [](backlog& one) { one.is_blocked = false; });
  while (!line_.empty() && line_.begin()->first <= now && round.wanted.size() < max_wanted)
    change(round.wanted.emplace_back(line_.begin()->second), [](backlog& one) { one.due = never; });
  // A function's backlogs share its limits, and so take turns to go first.
  std::ranges::stable_sort(round.wanted, {},
                           [this](const auto& key) { return backlogs_.at(key).last_served; });
  return round;
}

std::vector<round_planner::effect> round_planner::advance(time_point now) {
  if (under_way_)
    return std::exchange(effects_, {});
  if (const auto when = next_round_at(); when <= now)
    effects_.emplace_back(under_way_.emplace(plan_round(now)));
  else if (when != never)
    effects_.emplace_back(wake_at{when});
  return std::exchange(effects_, {});
}

} // namespace troupe::actors
