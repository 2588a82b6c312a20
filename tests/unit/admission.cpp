#define CAF_SUITE admission

#include "actors/function/admission.hpp"
#include "base/overloaded.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

#include <atomic>
#include <thread>

using namespace troupe;
using namespace troupe::test;
using actors::admission;

namespace {

/// The machine with a record of all that it has done.
struct rig {
  dispatch::board_ptr board;
  admission machine;
  std::size_t queue_limit;
  time_point now = start;
  dispatch::ticket last_caller = 0;
  std::map<dispatch::ticket, dispatch::slot> running;
  std::map<dispatch::ticket, errc> refused;
  std::vector<lookup> lookups;
  std::vector<lease_returned> returned;
  std::vector<lease_kept> kept;

  explicit rig(const std::string& spec = {}, std::size_t max_waiting = 10'000)
      : board{std::make_shared<dispatch::slot_board>(make_function(spec))},
        machine{"router", board}, queue_limit{max_waiting} {
    record(machine.report(1));
    receive(holdings_noted{{}, 1});
  }

  rig(const rig&) = delete;
  rig& operator=(const rig&) = delete;

  // Nobody may be handed the slots that `running` frees.
  ~rig() { board->set_function(nullptr); }

  void record(const admission::effects& effects) {
    for (const auto& effect : effects)
      std::visit(overloaded{[&](const lookup& one) { lookups.push_back(one); },
                            [&](const lease_returned& one) { returned.push_back(one); },
                            [&](const lease_kept& one) { kept.push_back(one); },
                            [](const auto&) {}},
                 effect);
  }

  template <class Message>
  void receive(const Message& message) {
    record(machine.receive(message, now));
  }

  void call(int callers = 1, bool yields = false) {
    while (callers-- > 0) {
      const auto deliver = [this, caller = ++last_caller](dispatch::slot_or_failure answer) {
        if (auto* granted = std::get_if<dispatch::slot>(&answer))
          running[caller] = std::move(*granted);
        else
          refused[caller] = std::get<failure>(answer).code;
      };
      board->wait({now, now + 10s, deliver, yields}, queue_limit);
      pass(0s);
    }
  }

  void answer_lookup(lease_id id, std::uint32_t slots = 1) {
    const auto& open = lookups.back();
    receive(lookup_answered{
        {}, open.attempt, {{id, "w", open.revision, {}, slots}}, 100ms, 100ms, 0, 1});
  }

  void finish(dispatch::ticket caller, worker_health health = worker_health::healthy) {
    running.extract(caller).mapped().release(now, health);
    pass(0s);
  }

  void pass(duration time) { record(machine.advance(now += time)); }
};

} // namespace

CAF_TEST(a_thousand_cold_callers_cause_one_lookup_for_one_worker) {
  rig f{R"("requestsPerPod": 1000)"};
  f.call(1000);
  f.pass(5s);
  f.answer_lookup(1, 1000);
  CAF_REQUIRE_EQUAL(f.lookups.size(), 1U);
  CAF_CHECK_EQUAL(f.lookups[0].workers, 1U);
  CAF_CHECK_EQUAL(f.running.size(), 1000U);
  CAF_CHECK_EQUAL(f.machine.totals().coalesced, 999U);
}

CAF_TEST(callers_are_served_in_order_and_the_warm_path_cannot_overtake_them) {
  rig f;
  f.call(3);
  f.answer_lookup(1);
  f.finish(1);
  CAF_CHECK(!f.board->try_take());
  CAF_REQUIRE(f.running.contains(2));
  f.finish(2);
  f.finish(3);
  CAF_CHECK(static_cast<bool>(f.board->try_take()));
}

CAF_TEST(a_stored_call_lets_the_functions_own_callers_go_first) {
  rig f;
  f.call(3, true);
  f.call(2);
  f.board->hang_up(1);
  f.answer_lookup(1);
  for (const dispatch::ticket caller : {4, 5, 2, 3}) {
    CAF_REQUIRE(f.running.contains(caller));
    f.finish(caller);
  }
}

CAF_TEST(more_workers_are_asked_for_once_callers_wait_longer_than_a_start) {
  rig f{R"("requestsPerPod": 10)"};
  f.call(35);
  f.answer_lookup(1, 10);
  f.pass(99ms);
  CAF_CHECK_EQUAL(f.lookups.size(), 1U);
  f.pass(11ms);
  CAF_CHECK_EQUAL(f.lookups.back().workers, 3U);
}

CAF_TEST(the_last_caller_to_leave_closes_the_lookup) {
  rig f;
  f.call();
  f.board->hang_up(1);
  f.pass(10ms);
  CAF_CHECK_EQUAL(f.lookups.back().workers, 0U);
  f.answer_lookup(1); // It crossed the cancellation, and must not be lost.
  CAF_CHECK(static_cast<bool>(f.board->try_take()));
}

CAF_TEST(a_full_queue_and_a_wait_that_runs_out_are_refused) {
  rig f{{}, 1};
  f.call(2);
  CAF_CHECK(f.refused.at(2) == errc::at_capacity);
  f.pass(10s);
  CAF_CHECK(f.refused.at(1) == errc::load_failed);
  f.call();
  f.answer_lookup(1);
  f.call();
  f.pass(10s);
  CAF_CHECK(f.refused.at(4) == errc::at_capacity);
}

CAF_TEST(a_broken_worker_does_not_make_a_function_look_busy) {
  rig f{R"("requestsPerPod": 2)"};
  f.call(2);
  f.answer_lookup(1, 2);
  f.finish(1, worker_health::broken);
  f.call();
  f.pass(10s);
  CAF_CHECK(f.refused.at(3) == errc::load_failed);
}

CAF_TEST(an_update_closes_old_workers_at_once_and_returns_them_when_drained) {
  rig f{R"("requestsPerPod": 5)"};
  f.call();
  f.answer_lookup(1, 5);
  const auto updated = make_function({}, "new code");
  f.board->set_function(updated);
  CAF_CHECK(!f.board->try_take());
  f.call();
  CAF_CHECK_EQUAL(f.lookups.back().revision, updated->revision);
  CAF_CHECK(f.returned.empty());
  f.finish(1);
  CAF_CHECK_EQUAL(f.returned.size(), 1U);
}

CAF_TEST(a_failed_load_fails_only_callers_that_no_worker_can_serve) {
  rig f;
  f.call(2);
  f.answer_lookup(1);
  f.pass(1s);
  f.receive(lookup_failed{{}, f.lookups.back().attempt, {errc::load_failed, "boom"}, 2s});
  CAF_CHECK(f.refused.empty());
  f.finish(1, worker_health::broken);
  CAF_CHECK(f.refused.at(2) == errc::load_failed);

  const auto before = f.lookups.size();
  f.call();
  CAF_CHECK(f.refused.contains(3));
  f.pass(2s);
  CAF_CHECK_EQUAL(f.lookups.size(), before);
  f.call();
  CAF_CHECK_EQUAL(f.lookups.size(), before + 1);
}

CAF_TEST(a_lease_in_use_or_used_recently_is_kept) {
  rig f;
  f.call();
  f.answer_lookup(1);
  f.pass(9s);
  f.receive(lease_recalled{{}, 1, 5s});
  f.finish(1);
  f.pass(3s);
  f.receive(lease_recalled{{}, 1, 5s});
  CAF_REQUIRE_EQUAL(f.kept.size(), 2U);
  CAF_CHECK(f.kept[0].idle_for == 0s && f.kept[1].idle_for == 3s);
  f.pass(2s);
  f.receive(lease_recalled{{}, 1, 5s});
  CAF_CHECK_EQUAL(f.returned.size(), 1U);
}

CAF_TEST(a_draining_lease_is_reported_busy_so_that_another_worker_makes_room) {
  rig f;
  f.call();
  f.answer_lookup(1);
  f.board->set_function(make_function({}, "new code"));
  f.receive(lease_recalled{{}, 1, 1s});
  CAF_CHECK_EQUAL(f.kept.size(), 1U);
}

CAF_TEST(a_once_only_worker_serves_one_call) {
  rig f{R"("onceOnly": true)"};
  f.call(2);
  f.answer_lookup(1);
  f.finish(1);
  CAF_CHECK(f.running.empty());
  CAF_CHECK(f.returned.at(0).health == worker_health::spent);
}

CAF_TEST(an_offer_is_half_of_what_is_unused_and_a_last_slot_only_when_idle) {
  rig f{R"("requestsPerPod": 10)"};
  f.call(2);
  f.answer_lookup(1, 10);
  const slots_wanted polite{{}, f.lookups.back().revision, 10, 5s};
  f.receive(polite);
  CAF_CHECK_EQUAL(f.returned.at(0).slots, 4U);
  f.finish(1);
  f.finish(2);
  for (int i = 0; i < 5; ++i)
    f.receive(polite);
  CAF_CHECK(f.board->leases().at(0).slots == 1);
  f.pass(5s);
  f.receive(polite);
  CAF_CHECK(f.board->leases().empty());
}

CAF_TEST(a_debt_is_paid_by_whichever_call_ends_first_and_ahead_of_the_queue) {
  rig f;
  f.call(3);
  f.answer_lookup(1);
  f.answer_lookup(2);
  f.receive(slots_wanted{{}, f.lookups.back().revision, 1, 0s});
  CAF_CHECK(f.returned.empty());
  f.finish(1);
  CAF_CHECK(f.returned.at(0).id == 1U);
  CAF_CHECK(!f.running.contains(3));
  f.finish(2);
  CAF_CHECK(f.running.contains(3));
}

CAF_TEST(a_broken_worker_is_named_at_once_and_again_to_the_next_pool_manager) {
  rig f{R"("requestsPerPod": 2)"};
  f.call(2);
  f.answer_lookup(1, 2);
  f.finish(1, worker_health::broken);
  CAF_CHECK(f.returned.at(0).health == worker_health::broken && f.returned.at(0).slots == 0U);
  f.finish(2);
  CAF_CHECK_EQUAL(f.returned.at(1).slots, 2U);
  f.answer_lookup(1); // It crossed our news.
  CAF_CHECK(!f.board->try_take());
  CAF_CHECK(all_of<holdings>(f.machine.report(2)).at(0).broken == std::vector<worker_id>{"w"});
}

CAF_TEST(without_a_pool_manager_leases_serve_but_none_is_taken) {
  rig f;
  f.call();
  f.answer_lookup(1);
  f.record(f.machine.report(2));
  f.receive(holdings_noted{{}, 1});
  f.answer_lookup(2);
  f.call();
  CAF_CHECK(!f.running.contains(2));
  f.finish(1);
  CAF_CHECK(f.running.contains(2));
}

CAF_TEST(threads_never_hold_more_slots_than_were_leased) {
  rig f;
  f.call();
  f.answer_lookup(1, 2);
  f.finish(1);
  std::atomic<int> inside = 0;
  std::atomic<bool> exceeded = false;
  const auto hammer = [&] {
    for (int i = 0; i < 20'000; ++i) {
      if (const auto place = f.board->try_take()) {
        exceeded = exceeded || ++inside > 2;
        std::this_thread::yield();
        --inside;
      }
    }
  };
  std::vector<std::jthread> threads(6);
  for (auto& thread : threads)
    thread = std::jthread{hammer};
  threads.clear();
  CAF_CHECK(!exceeded);
  CAF_CHECK(f.board->leases().at(0).in_use == 0);
}
