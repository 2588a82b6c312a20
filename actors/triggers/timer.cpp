#include "actors/triggers/source.hpp"
#include "messages/triggers/schedule.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

/// A slot is stored before it fires, so that it cannot fire twice. This much before, so that the
/// write does not make it late.
constexpr auto claim_lead = 250ms;
constexpr auto max_lateness = 5min;
constexpr std::int64_t max_counted_slots = 10'000;
constexpr auto max_step_back = 3h;
/// The wall clock may be set meanwhile.
constexpr auto max_sleep = 30s;

class timer final : public event_source {
public:
  timer(const trigger_plan& plan, outbox& events)
      : plan_{plan}, spec_{std::get<timer_spec>(plan.trigger->spec.source)}, slots_{*spec_.slots},
        events_{events} {
    events_.set_rules({.repeats_lost_calls = false});
  }

  void start(const json::value& position, moment now) override {
    place_ = {now.wall, number_at(position, {"missed"})};
    if (const auto last = parse_timestamp(text_at(position, {"last"}));
        last && text_at(position, {"cron"}) == spec_.cron) {
      place_.last = *last;
      stored_ = place_;
    }
  }

  void ended(outbox::ended event) override {
    phase_ = phase::idle;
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
    if (phase_ != phase::running && place_.last > now.wall + max_step_back) {
      place_.last = now.wall;
      phase_ = phase::idle;
    }
    if (phase_ == phase::claimed && place_.last < now.wall - max_lateness) {
      count_missed(1, "it could not be started in time");
      phase_ = phase::idle;
    }
    if (phase_ == phase::idle)
      claim_next(now.wall);
    if (phase_ == phase::claimed && stored_ == place_ && place_.last <= now.wall)
      fire(now);

    const auto due = phase_ == phase::idle ? next() - claim_lead : place_.last;
    if (phase_ == phase::running || due <= now.wall)
      return never;
    return now.steady + std::min<wall_time::duration>(due - now.wall, max_sleep);
  }

  std::optional<json::object> unsaved_position(time_point /*now*/) override {
    if (stored_ == place_)
      return std::nullopt;
    // Until the answer comes, the store may hold either.
    stored_.reset();
    saving_ = place_;
    return json::object{
        {"cron", spec_.cron}, {"last", precise_timestamp(place_.last)}, {"missed", place_.missed}};
  }

  void position_written(bool has_succeeded) override {
    if (has_succeeded)
      stored_ = saving_;
  }

  void describe(json::object& state) const override {
    state["next"] = precise_timestamp(phase_ == phase::claimed ? place_.last : next());
    state["missed"] = place_.missed;
  }

private:
  enum class phase : std::uint8_t { idle, claimed, running };

  struct place {
    wall_time last; ///< No slot up to this may be claimed again.
    std::int64_t missed = 0;

    bool operator==(const place&) const = default;
  };

  [[nodiscard]] wall_time next() const { return slots_.next_after(place_.last); }

  void claim_next(wall_time now) {
    const auto oldest = now - max_lateness;
    std::int64_t passed = 0;
    auto slot = next();
    while (slot <= now && (slot < oldest || slots_.next_after(slot) <= now)) {
      place_.last = ++passed == max_counted_slots ? slots_.skip_to(oldest, slot) : slot;
      slot = next();
    }
    if (passed > 0)
      count_missed(std::min(passed, max_counted_slots),
                   "no node ran it, or its last call still did");
    if (slot <= now + claim_lead) {
      place_.last = slot;
      phase_ = phase::claimed;
    }
  }

  void fire(moment now) {
    auto call = plan_.blank_call();
    call.method = spec_.method;
    call.path = spec_.path;
    call.headers = {{"X-Fission-Timer-Name", plan_.meta().key.name},
                    {"X-Troupe-Scheduled-Time", precise_timestamp(place_.last)}};
    const auto expires = std::min<wall_time>(next(), place_.last + max_lateness);
    events_.add({.call = std::move(call), .expires = now.steady + (expires - now.wall)});
    phase_ = phase::running;
  }

  /// The slot has not run, so a successor may have it.
  void give_back() {
    place_.last = slots_.just_before(place_.last);
    phase_ = phase::idle;
  }

  void count_missed(std::int64_t count, const std::string& why) {
    place_.missed += count;
    spdlog::warn("{} missed {} slot{}: {}", plan_.title(), count, count == 1 ? "" : "s", why);
  }

  const trigger_plan& plan_;
  const timer_spec& spec_;
  const schedule& slots_;
  outbox& events_;
  phase phase_ = phase::idle;
  place place_;
  place saving_;
  std::optional<place> stored_;
};

} // namespace

std::unique_ptr<event_source> make_timer(const trigger_plan& plan, outbox& events) {
  return std::make_unique<timer>(plan, events);
}

} // namespace troupe::actors
