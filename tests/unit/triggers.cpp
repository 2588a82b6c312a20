#define CAF_SUITE triggers

#include "actors/triggers/paced_trouble.hpp"
#include "actors/triggers/source.hpp"
#include "actors/triggers/source_kinds.hpp"
#include "actors/triggers/trigger_registry.hpp"
#include "base/text.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using actors::outbox;
using enum object_event::type;

namespace {

const wall_time noon = parse_timestamp("2030-01-01T12:00:00Z").value_or(wall_time{});

struct scripted_feed final : object_feed {
  explicit scripted_feed(int& count) : turns{count} {}
  void proceed() override { ++turns; }
  int& turns;
};

/// A trigger's source and outbox, on a clock of ours, with a store and a function that we play.
struct rig {
  actors::moment now{start, noon};
  actors::trigger_plan plan;
  actors::event_suppliers suppliers;
  std::unique_ptr<outbox> events;
  std::unique_ptr<actors::event_source> source;
  time_point wake_at = never;

  json::value stored;
  bool is_store_down = false;
  bool is_function_slow = false;
  call_disposition disposition = call_disposition::answered;
  std::int32_t status = 200;
  std::vector<function_call> running;
  std::vector<std::string> heard;

  std::function<void(feed_update)> tell;
  store_version watched_from = 0;
  int feed_turns = 0;

  void define(kind what, const std::string& spec) {
    const auto text = object("t", spec + R"(, "functionref": {"type": "name", "name": "f"})").json;
    plan = {what, std::make_shared<const event_trigger>(
                      parse_as<event_trigger>(what, text, kubernetes_capabilities))};
    CAF_REQUIRE(plan.trigger->blocker() == nullptr);
    restart();
  }

  void timer(const std::string& cron) { define(kind::time_trigger, R"("cron": ")" + cron + '"'); }

  void watch(const std::string& type = "pod") {
    suppliers.open_feed = [this](auto&, auto&, store_version after, auto listener) {
      watched_from = after;
      tell = std::move(listener);
      return std::make_unique<scripted_feed>(feed_turns);
    };
    define(kind::watch_trigger, R"("type": ")" + type + '"');
  }

  /// As after a crash.
  void restart(wall_time::duration downtime = {}) {
    now = {now.steady + downtime, now.wall + downtime};
    running.clear();
    events = std::make_unique<outbox>();
    source = plan.what == kind::time_trigger
                 ? make_timer(plan, *events, {}, {})
                 : make_watch(plan, *events, suppliers, [](const auto& work) { work(); });
    source->start(stored, now);
    settle();
  }

  void stop() {
    events->close();
    settle();
  }

  void settle() {
    for (auto has_news = true; has_news;) {
      wake_at = source->advance(now);
      has_news = false;
      for (auto& effect : events->advance(now.steady))
        has_news |= perform(effect);
      if (!is_function_slow)
        for (const auto& call : std::exchange(running, {}))
          events->answered({call.id, disposition, "cause", status}, now.steady, now.wall);
      if (auto position = source->unsaved_position(now.steady); position && !is_store_down) {
        stored = parse_json(json::serialize(*position));
        source->position_written(true);
        has_news = true;
      }
    }
  }

  bool perform(outbox::effect& effect) {
    if (const auto* wake = std::get_if<actors::wake_at>(&effect)) {
      wake_at = std::min(wake_at, wake->when);
      return false;
    }
    if (auto* event = std::get_if<outbox::ended>(&effect))
      source->ended(std::move(*event));
    if (const auto* order = std::get_if<outbox::store_dead_letter>(&effect)) {
      heard.emplace_back("dead");
      events->dead_letter_stored(order->id, true, now.steady);
    }
    if (const auto* call = std::get_if<function_call>(&effect)) {
      running.push_back(*call);
      const auto& label = call->headers.at(1).second;
      if (disposition == call_disposition::answered)
        heard.push_back(call->body.empty()
                            ? label.substr(11, 8)
                            : label + ':' + text_at(parse_json(call->body), {"metadata", "name"}));
    }
    return true;
  }

  /// It runs only when it has asked to. Returns what the function has heard since the last time.
  std::string pass(duration time = 0s) {
    settle();
    for (const auto end = now.steady + time; now.steady < end; settle()) {
      const auto step = std::chrono::ceil<wall_time::duration>(std::min(wake_at, end) - now.steady);
      now = {now.steady + step, now.wall + step};
    }
    return join(std::exchange(heard, {}), " ");
  }

  [[nodiscard]] std::int64_t missed() const { return number_at(stored, {"missed"}); }

  [[nodiscard]] json::value described() const {
    json::object state;
    source->describe(state, now);
    return state;
  }
};

object_change pod(const std::string& name, store_version version,
                  object_event::type happened = added, const std::string& uid = "uid") {
  return {happened, uid, name, version, R"({"metadata": {"name": ")" + name + "\"}}"};
}

feed_update listing(std::vector<object_change> pods, store_version version) {
  return {std::move(pods), version, true, true};
}

} // namespace

CAF_TEST_FIXTURE_SCOPE(trigger_tests, rig)

CAF_TEST(every_keeps_its_phase_across_restarts) {
  now.wall += 7s;
  timer("@every 1m");
  restart(30s);
  CAF_CHECK_EQUAL(pass(100s), "12:01:07 12:02:07");
  restart(10s);
  CAF_CHECK_EQUAL(pass(1min), "12:03:07");
  CAF_CHECK_EQUAL(missed(), 0);
}

CAF_TEST(a_slot_fires_only_once_it_is_stored_and_never_again) {
  timer("* * * * *");
  is_store_down = true;
  CAF_CHECK_EQUAL(pass(70s), "");
  is_store_down = false;
  is_function_slow = true;
  CAF_CHECK_EQUAL(pass(), "12:01:00");
  restart();
  CAF_CHECK_EQUAL(pass(1min), "12:02:00");
}

CAF_TEST(a_clean_stop_gives_back_the_slot_that_it_has_claimed) {
  timer("@every 1m");
  CAF_CHECK_EQUAL(pass(59900ms), "");
  CAF_CHECK_EQUAL(text_at(stored, {"last"}), "2030-01-01T12:01:00.000Z");
  stop();
  restart(1s);
  CAF_CHECK_EQUAL(pass(), "12:01:00");
}

CAF_TEST(of_the_slots_that_passed_the_latest_runs_unless_it_is_stale) {
  timer("*/10 * * * *");
  restart(32min);
  CAF_CHECK_EQUAL(pass(), "12:30:00");
  CAF_CHECK_EQUAL(missed(), 2);
  restart(14min);
  CAF_CHECK_EQUAL(pass(4min), "12:50:00");
  CAF_CHECK_EQUAL(missed(), 3);
}

CAF_TEST(a_long_gap_is_counted_up_to_a_limit_and_keeps_the_phase) {
  timer("@every 7s");
  restart(std::chrono::days{7000} + 8s);
  CAF_CHECK_EQUAL(pass(), "12:00:07");
  CAF_CHECK_EQUAL(missed(), 10'000);
}

CAF_TEST(a_run_does_not_overlap_the_next) {
  timer("* * * * *");
  is_function_slow = true;
  CAF_CHECK_EQUAL(pass(210s), "12:01:00");
  is_function_slow = false;
  CAF_CHECK_EQUAL(pass(1s), "12:03:00");
  CAF_CHECK_EQUAL(missed(), 1);
}

CAF_TEST(a_call_that_does_not_arrive_is_tried_until_the_next_slot) {
  timer("* * * * *");
  disposition = call_disposition::not_sent;
  pass(150s);
  disposition = call_disposition::answered;
  CAF_CHECK_EQUAL(pass(10s), "12:02:00");
  CAF_CHECK_EQUAL(missed(), 1);
}

CAF_TEST(a_clock_that_is_set_back_repeats_no_slot) {
  timer("* * * * *");
  CAF_CHECK_EQUAL(pass(2min), "12:01:00 12:02:00");
  now.wall -= 10min;
  CAF_CHECK_EQUAL(pass(11min), "12:03:00");
  now.wall -= 4h;
  CAF_CHECK_EQUAL(pass(1min), "08:04:00");
}

CAF_TEST(the_night_that_clocks_go_back_has_one_run) {
  now.wall = parse_timestamp("2030-10-26T23:00:00Z").value_or(noon);
  timer("CRON_TZ=Europe/Paris 30 2 * * *");
  CAF_CHECK_EQUAL(pass(2h), "00:30:00");
  restart();
  CAF_CHECK_EQUAL(pass(25h), "01:30:00");
  CAF_CHECK(now.wall > parse_timestamp("2030-10-28T01:30:00Z"));
  CAF_CHECK_EQUAL(missed(), 0);
}

CAF_TEST(a_new_schedule_starts_from_now) {
  timer("@every 1h");
  pass(30min);
  timer("@every 1m");
  CAF_CHECK_EQUAL(pass(1min), "12:31:00");
  CAF_CHECK_EQUAL(missed(), 0);
}

CAF_TEST(a_failed_run_shows_across_a_restart_until_one_succeeds) {
  timer("* * * * *");
  status = 500;
  pass(70s);
  const actors::delivery_error failed{"request returned failure: 500: cause", noon + 1min};
  CAF_CHECK(events->is_failing() && events->last_error() == failed);
  restart();
  CAF_CHECK(events->is_failing() && events->last_error() == failed);
  status = 200;
  pass(1min);
  CAF_CHECK(!events->is_failing() && events->last_error().cause.empty());
  restart();
  CAF_CHECK(!events->is_failing());
}

CAF_TEST(an_updated_timer_inherits_no_failure) {
  timer("* * * * *");
  status = 500;
  pass(70s);
  object_at(stored.as_object(), {"error"})["generation"] = plan.meta().generation - 1;
  restart();
  CAF_CHECK(!events->is_failing());
}

CAF_TEST(the_next_run_is_never_in_the_past) {
  timer("* * * * *");
  is_function_slow = true;
  pass(210s);
  CAF_CHECK_EQUAL(text_at(described(), {"next"}), "2030-01-01T12:04:00.000Z");
}

CAF_TEST(a_trigger_is_not_ready_for_its_gravest_trouble) {
  timer("* * * * *");
  actors::trigger_registry::entry trigger{plan, {}, 1};
  actors::trigger_health health{"uid-t", actors::connected{}};
  const auto reason = [&] { return actors::readiness(trigger, health).reason; };
  CAF_CHECK_EQUAL(reason(), "CronRegistered");
  health.delivery = {"CallsFailing", "its last run failed"};
  CAF_CHECK_EQUAL(reason(), "CallsFailing");
  CAF_CHECK(actors::readiness(trigger, health).status == condition::truth::no);
  health.position_trouble = "the disk is full";
  CAF_CHECK_EQUAL(reason(), "PositionUnavailable");
  trigger.slots = 0;
  CAF_CHECK_EQUAL(reason(), "FunctionNotFound");
}

CAF_TEST(a_trouble_that_flickers_is_shown_at_a_pace) {
  using actors::paced_trouble;
  paced_trouble paced;
  CAF_CHECK(paced.follow({"CallsFailing", "first"}, start) == never);
  CAF_CHECK(paced.follow({"CallsFailing", "other"}, start) == start + paced_trouble::message_pause);
  CAF_CHECK(paced.follow({}, start) == start + paced_trouble::reason_pause);
  CAF_CHECK_EQUAL(paced.shown().message, "first");
  CAF_CHECK(paced.follow({}, start + paced_trouble::reason_pause) == never);
  CAF_CHECK_EQUAL(paced.shown().reason, "");
}

CAF_TEST(a_watch_resumes_after_the_last_event_that_the_function_took) {
  watch();
  tell(listing({pod("a", 1), pod("b", 2)}, 5));
  tell({{pod("a", 6, modified)}, 6});
  CAF_CHECK_EQUAL(pass(1s), "ADDED:a ADDED:b MODIFIED:a");
  is_function_slow = true;
  tell({{pod("b", 7, deleted)}, 7});
  CAF_CHECK_EQUAL(pass(1s), "DELETED:b");
  restart();
  CAF_CHECK_EQUAL(watched_from, 6U);
}

CAF_TEST(a_second_list_announces_only_the_differences) {
  watch();
  tell(listing({pod("same", 1), pod("changed", 2), pod("gone", 3), pod("reborn", 4)}, 5));
  pass(1s);
  restart();
  tell(listing({pod("same", 1), pod("changed", 7)}, 0));
  tell({{pod("reborn", 8, added, "other"), pod("new", 9)}, 10, true});
  CAF_CHECK_EQUAL(pass(1s), "MODIFIED:changed DELETED:reborn ADDED:reborn ADDED:new DELETED:gone");
  CAF_CHECK_EQUAL(text_at(stored, {"version"}), "10");
}

CAF_TEST(a_crash_within_a_list_loses_no_deletion) {
  watch();
  is_function_slow = true;
  tell(listing({pod("a", 1), pod("b", 2)}, 5));
  CAF_CHECK_EQUAL(pass(1s), "ADDED:a");
  is_function_slow = false;
  restart();
  CAF_CHECK_EQUAL(watched_from, 0U);
  tell(listing({pod("b", 2)}, 6));
  CAF_CHECK_EQUAL(pass(), "ADDED:b DELETED:a");
}

CAF_TEST(an_object_is_stored_before_the_function_hears_of_it) {
  watch();
  is_store_down = true;
  tell(listing({pod("a", 1)}, 5));
  CAF_CHECK_EQUAL(pass(1s), "");
  source->position_written(false);
  CAF_CHECK_EQUAL(pass(), "ADDED:a");
}

CAF_TEST(a_watch_of_another_type_starts_anew) {
  watch();
  tell(listing({pod("a", 1)}, 5));
  pass(1s);
  watch("job");
  CAF_CHECK_EQUAL(watched_from, 0U);
  tell(listing({}, 6));
  CAF_CHECK_EQUAL(pass(), "");
}

CAF_TEST(a_full_backlog_holds_the_feed_back) {
  watch();
  is_function_slow = true;
  feed_update flood;
  for (flood.version = 1; flood.version <= 1000; ++flood.version)
    flood.changes.push_back(pod("a", flood.version, modified));
  tell(flood);
  pass(1s);
  CAF_CHECK_EQUAL(feed_turns, 0);
  is_function_slow = false;
  pass(1s);
  CAF_CHECK_EQUAL(feed_turns, 1);
}

CAF_TEST(with_a_ledger_a_failing_event_becomes_a_dead_letter_and_is_not_sent_again) {
  suppliers.ledger.add_dead_letter = [](const dead_letter&, const auto&) {};
  watch();
  events->use_dead_letters();
  status = 500;
  tell(listing({pod("a", 1)}, 1));
  CAF_CHECK_EQUAL(pass(1min), "ADDED:a ADDED:a ADDED:a ADDED:a ADDED:a ADDED:a dead");
  restart();
  tell(listing({pod("a", 1)}, 1));
  CAF_CHECK_EQUAL(pass(1min), "");
}

CAF_TEST_FIXTURE_SCOPE_END()
