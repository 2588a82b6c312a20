#include "actors/triggers/source_kinds.hpp"
#include "base/text.hpp"
#include "resources/schedule.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

/// A tick is stored before it fires, so that it cannot fire twice. The write begins this much
/// earlier, so that it does not delay the tick.
constexpr auto claim_lead = 250ms;
constexpr auto max_lateness = 5min;
constexpr std::int64_t max_counted_ticks = 10'000;
constexpr auto max_step_back = 3h;
/// Sleeps are bounded, since the wall clock may be set meanwhile.
constexpr auto max_sleep = 30s;

class timer final : public event_source {
public:
  timer(const trigger_plan& plan, outbox& events)
      : plan_{plan}, spec_{std::get<timer_spec>(plan.trigger->spec.source)}, ticks_{*spec_.ticks},
        events_{events} {
    events_.set_rules({.repeats_lost_calls = false, .failing_after = 1});
  }

  void start(const json::value& position, moment now) override {
    position_ = {now.wall, number_at(position, {"missed"})};
    // An update of the timer may be the repair, so only the same generation inherits a failure.
    if (const auto time = parse_timestamp(text_at(position, {"error", "time"}));
        time && number_at(position, {"error", "generation"}) == plan_.meta().generation) {
      position_.error = {text_at(position, {"error", "cause"}), *time};
      events_.inherit(position_.error);
    }
    if (const auto last = parse_timestamp(text_at(position, {"last"}));
        last && text_at(position, {"cron"}) == spec_.cron) {
      position_.last = *last;
      stored_ = position_;
    }
  }

  void ended(outbox::ended event) override {
    phase_ = phase::idle;
    position_.error = events_.last_error();
    if (event.how != outbox::outcome::abandoned)
      return;
    if (events_.is_closed())
      give_back();
    else
      count_missed(1, event.last.cause);
  }

  time_point advance(moment now) override {
    if (events_.is_closed()) {
      if (phase_ == phase::claimed)
        give_back();
      return never;
    }
    if (phase_ != phase::running && position_.last > now.wall + max_step_back) {
      position_.last = now.wall;
      phase_ = phase::idle;
    }
    if (phase_ == phase::claimed && position_.last < now.wall - max_lateness) {
      count_missed(1, "it could not be started in time");
      phase_ = phase::idle;
    }
    if (phase_ == phase::idle)
      claim_next(now.wall);
    if (phase_ == phase::claimed && stored_ == position_ && position_.last <= now.wall)
      fire(now);

    const auto due = phase_ == phase::idle ? next() - claim_lead : position_.last;
    if (phase_ == phase::running || due <= now.wall)
      return never;
    return now.steady + std::min<wall_time::duration>(due - now.wall, max_sleep);
  }

  std::optional<json::object> unsaved_position(time_point /*now*/) override {
    if (stored_ == position_)
      return std::nullopt;
    // Until the write is answered, the store may hold the old position or the new.
    stored_.reset();
    saving_ = position_;
    json::object position{{"cron", spec_.cron},
                          {"last", precise_timestamp(position_.last)},
                          {"missed", position_.missed}};
    if (const auto& [cause, time] = position_.error; !cause.empty())
      position["error"] = {{"cause", valid_utf8(cause)},
                           {"time", precise_timestamp(time)},
                           {"generation", plan_.meta().generation}};
    return position;
  }

  void position_written(bool has_succeeded) override {
    if (has_succeeded)
      stored_ = saving_;
  }

  void describe(json::object& state, moment now) const override {
    auto tick = phase_ == phase::claimed ? position_.last : next();
    // Ticks pass while a call runs long, or while the store takes no position.
    if (tick <= now.wall)
      tick = ticks_.next_after(ticks_.skip_to(now.wall, tick));
    state["next"] = precise_timestamp(tick);
    state["missed"] = position_.missed;
  }

private:
  enum class phase : std::uint8_t { idle, claimed, running };

  struct timer_position {
    wall_time last; ///< No tick up to this may be claimed again.
    std::int64_t missed = 0;
    delivery_error error = {}; ///< Of the last run. A restart must not hide it until the next.

    bool operator==(const timer_position&) const = default;
  };

  [[nodiscard]] wall_time next() const { return ticks_.next_after(position_.last); }

  void claim_next(wall_time now) {
    const auto oldest = now - max_lateness;
    std::int64_t passed = 0;
    auto tick = next();
    while (tick <= now && (tick < oldest || ticks_.next_after(tick) <= now)) {
      position_.last = ++passed == max_counted_ticks ? ticks_.skip_to(oldest, tick) : tick;
      tick = next();
    }
    if (passed > 0)
      count_missed(std::min(passed, max_counted_ticks),
                   "no node ran it, or its last call still did");
    if (tick <= now + claim_lead) {
      position_.last = tick;
      phase_ = phase::claimed;
    }
  }

  void fire(moment now) {
    auto call = plan_.blank_call();
    call.method = spec_.method;
    call.path = spec_.path;
    call.headers = {{"X-Fission-Timer-Name", plan_.meta().key.name},
                    {"X-Troupe-Scheduled-Time", precise_timestamp(position_.last)}};
    const auto expires = std::min<wall_time>(next(), position_.last + max_lateness);
    events_.add({.call = std::move(call), .expires = now.steady + (expires - now.wall)});
    phase_ = phase::running;
  }

  /// Releases the claimed tick, which has not run, so that a successor may fire it.
  void give_back() {
    position_.last = ticks_.just_before(position_.last);
    phase_ = phase::idle;
  }

  void count_missed(std::int64_t count, const std::string& why) {
    position_.missed += count;
    spdlog::warn("{} missed {} tick{}: {}", title_of(plan_), count, count == 1 ? "" : "s", why);
  }

  const trigger_plan& plan_;
  const timer_spec& spec_;
  const schedule& ticks_;
  outbox& events_;
  phase phase_ = phase::idle;
  timer_position position_;
  timer_position saving_;
  std::optional<timer_position> stored_;
};

} // namespace

std::unique_ptr<event_source> make_timer(const trigger_plan& plan, outbox& events,
                                         const event_suppliers& /*suppliers*/,
                                         const actor_executor& /*on_actor*/) {
  return std::make_unique<timer>(plan, events);
}

} // namespace troupe::actors
