#define CAF_SUITE delivery

#include "actors/dispatcher/round_planner.hpp"
#include "actors/peers/call_relay.hpp"
#include "actors/triggers/outbox.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using actors::outbox;
using ending = outbox::outcome;

namespace {

/// Each event's body is its id.
struct rig {
  outbox box;
  time_point now = start;
  wall_time wall = wall_time{} + 1h;
  std::string cause = "cause";
  std::map<std::string, call_id> open;
  std::map<actors::event_id, ending> ends;
  std::size_t withdrawals = 0;

  void add(actors::event_id id, std::optional<std::int32_t> lane = {}, time_point expires = never) {
    box.add({id, {.target = {{"ns", "f"}}, .body = std::to_string(id)}, lane, expires});
  }

  /// The bodies of the calls that start.
  std::string pass(duration time = 0s) {
    const auto effects = box.advance(now += time);
    for (const auto& event : all_of<outbox::ended>(effects))
      ends[event.id] = event.how;
    withdrawals += all_of<call_withdrawn>(effects).size();
    std::string started;
    for (const auto& call : all_of<function_call>(effects)) {
      open[call.body] = call.id;
      started += call.body;
    }
    return started;
  }

  std::string answer(const std::string& body, std::int32_t status,
                     call_disposition disposition = call_disposition::answered) {
    box.answered({open.at(body), disposition, cause, status}, now, wall);
    return pass();
  }

  /// A new event, whose first call gets this answer.
  void run(actors::event_id id, std::int32_t status) {
    add(id);
    pass();
    answer(std::to_string(id), status);
  }
};

actors::mesh::peer router_node(const std::string& name) {
  actors::mesh::peer node{{name, "life", "v1", role_set::all()}};
  node.listed = member{name, {}, role_set::all(), true, true};
  node.link = 1;
  return node;
}

} // namespace

CAF_TEST_FIXTURE_SCOPE(outbox_tests, rig)

CAF_TEST(a_lane_keeps_its_order_and_holds_up_no_other) {
  box.set_max_calls(3);
  add(1, 0);
  add(2, 0);
  add(3, 1);
  add(4);
  add(5);
  CAF_CHECK_EQUAL(pass(), "134");
  CAF_CHECK_EQUAL(answer("3", 200), "5");
  CAF_CHECK_EQUAL(answer("4", 200), "");
  CAF_CHECK_EQUAL(answer("1", 0, call_disposition::not_sent), "");
  CAF_CHECK_EQUAL(pass(back_off::first), "1");
  CAF_CHECK_EQUAL(answer("1", 200), "2");
}

CAF_TEST(only_calls_that_ran_use_up_retries) {
  box.set_rules({.highest_success = 200, .max_retries = 1});
  add(1);
  add(2);
  CAF_CHECK_EQUAL(pass(), "1");
  for (const auto disposition :
       {call_disposition::not_sent, call_disposition::unknown, call_disposition::failed}) {
    CAF_CHECK_EQUAL(answer("1", 500, disposition), "");
    CAF_CHECK_EQUAL(pass(back_off::longest), "1");
  }
  CAF_CHECK_EQUAL(answer("1", 204), "2");
  CAF_CHECK(ends.at(1) == ending::failed);
  CAF_CHECK_EQUAL(box.last_error().cause, "request returned failure: 204: cause");
}

CAF_TEST(an_event_holds_its_place_until_the_ledger_has_its_dead_letter) {
  box.set_rules({.keeps_failed = true});
  box.use_dead_letters();
  add(1);
  add(2);
  pass();
  CAF_CHECK_EQUAL(answer("1", 500), "");
  box.dead_letter_stored(1, false, now);
  CAF_CHECK_EQUAL(box.lasting_failure(), "request returned failure: 500: cause");
  CAF_CHECK_EQUAL(pass(back_off::longest), "1");
  CAF_CHECK_EQUAL(answer("1", 500), "");
  box.dead_letter_stored(1, true, now);
  CAF_CHECK_EQUAL(pass(), "2");
  CAF_CHECK(ends.at(1) == ending::stored);
  CAF_CHECK_EQUAL(box.lasting_failure(), "");
}

CAF_TEST(the_last_error_has_a_time_and_ends_with_a_delivery) {
  cause.clear();
  run(1, 500);
  CAF_CHECK((box.last_error() == actors::delivery_error{"request returned failure: 500", wall}));
  run(2, 200);
  CAF_CHECK(box.last_error() == actors::delivery_error{});
}

CAF_TEST(what_a_function_raised_stays_out_of_the_error_topic) {
  add(1);
  pass();
  box.answered({open.at("1"), call_disposition::answered, "a.py:3: KeyError", 500}, now);
  const auto ended = all_of<outbox::ended>(box.advance(now));
  CAF_CHECK_EQUAL(ended.at(0).last.cause, "request returned failure: 500");
  CAF_CHECK_EQUAL(box.last_error().cause, "request returned failure: 500: a.py:3: KeyError");
}

CAF_TEST(only_failures_in_a_row_make_a_trigger_fail) {
  std::string verdicts;
  actors::event_id id = 0;
  for (const auto status : {500, 500, 200, 500, 500, 500, 200}) {
    run(++id, status);
    verdicts += box.is_failing() ? 'F' : '.';
  }
  CAF_CHECK_EQUAL(verdicts, ".....F.");
}

CAF_TEST(calls_that_reach_no_worker_make_a_trigger_fail) {
  add(1);
  for (int attempt = 0; attempt < 3; ++attempt) {
    CAF_CHECK(!box.is_failing());
    pass(back_off::longest);
    answer("1", 0, call_disposition::not_sent);
  }
  CAF_CHECK(box.is_failing());
}

CAF_TEST(replies_that_the_broker_refuses_make_a_trigger_fail) {
  for (const actors::event_id id : {1U, 2U, 3U}) {
    run(id, 200);
    box.mark_failed({"too large", wall});
  }
  CAF_CHECK(box.is_failing());
  CAF_CHECK_EQUAL(box.last_error().cause, "too large");
}

CAF_TEST(the_last_error_stays_while_its_event_keeps_failing) {
  box.set_rules({.keeps_failed = true});
  box.set_max_calls(2);
  run(1, 500);
  run(2, 200);
  CAF_CHECK_EQUAL(box.last_error().cause, "request returned failure: 500: cause");
  pass(back_off::longest);
  answer("1", 200);
  CAF_CHECK_EQUAL(box.last_error().cause, "");
}

CAF_TEST(a_lost_worker_uses_up_no_retry_until_the_event_seems_to_be_the_cause) {
  add(1);
  pass();
  for (std::uint32_t death = 0; death < max_exempt_deaths; ++death) {
    answer("1", 500, call_disposition::worker_lost);
    CAF_CHECK_EQUAL(pass(back_off::longest), "1");
  }
  answer("1", 500, call_disposition::worker_lost);
  CAF_CHECK(ends.at(1) == ending::failed);
}

CAF_TEST(events_that_keep_failing_hold_up_others_only_where_order_matters) {
  box.set_rules({.keeps_failed = true});
  box.set_max_calls(2);
  add(1, 0);
  add(2);
  add(3);
  add(4);
  CAF_CHECK_EQUAL(pass(), "12");
  CAF_CHECK_EQUAL(answer("1", 500), "");
  CAF_CHECK_EQUAL(answer("2", 500), "3");
  CAF_CHECK_EQUAL(pass(back_off::longest), "1");
  CAF_CHECK_EQUAL(answer("3", 200), "2");
  CAF_CHECK_EQUAL(ends.size(), 1U);
}

CAF_TEST(a_lost_call_fails_if_it_must_not_repeat) {
  box.set_rules({.repeats_lost_calls = false});
  add(1);
  pass();
  answer("1", 0, call_disposition::unknown);
  CAF_CHECK(ends.at(1) == ending::failed);
}

CAF_TEST(an_event_gets_one_attempt_and_none_after_it_expires) {
  add(1, {}, now - 1s);
  CAF_CHECK_EQUAL(pass(), "1");
  CAF_CHECK_EQUAL(answer("1", 0, call_disposition::not_sent), "");
  CAF_CHECK(ends.at(1) == ending::abandoned);
}

CAF_TEST(closing_lets_running_calls_finish_and_starts_none) {
  box.set_max_calls(2);
  for (const actors::event_id id : {1U, 2U, 3U})
    add(id);
  pass();
  box.close();
  add(4);
  CAF_CHECK_EQUAL(pass(), "");
  CAF_CHECK_EQUAL(withdrawals, 2U);
  CAF_CHECK_EQUAL(answer("1", 200) + answer("2", 0, call_disposition::not_sent) + pass(1min), "");
  CAF_CHECK((ends == std::map<actors::event_id, ending>{{1, ending::delivered},
                                                        {2, ending::abandoned},
                                                        {3, ending::abandoned},
                                                        {4, ending::abandoned}}));
  CAF_CHECK_EQUAL(box.backlog() + box.backlog_bytes(), 0U);
}

CAF_TEST(a_recalled_call_holds_its_lane_until_it_ends) {
  box.set_max_calls(2);
  add(1, 0);
  add(2, 0);
  pass();
  box.recall(1);
  box.recall(2);
  add(3, 0);
  CAF_CHECK_EQUAL(pass(), "");
  CAF_CHECK_EQUAL(answer("1", 200), "3");
}

CAF_TEST_FIXTURE_SCOPE_END()

CAF_TEST(calls_go_to_a_ready_router_that_can_take_them) {
  std::map<std::string, actors::mesh::peer> peers;
  for (const std::string name : {"unlinked", "unready", "pool"})
    peers[name] = router_node(name);
  peers["unlinked"].link = 0;
  peers["unready"].listed = member{"unready", {}, role_set::all(), true, false};

  peers["pool"].identity.roles = {};
  CAF_CHECK_EQUAL(actors::choose_router(peers, {0, {{"ns", "f"}}}), "");

  peers["a"] = router_node("a");
  peers["b"] = router_node("b");
  std::set<std::string> chosen;
  for (int i = 0; i < 50; ++i)
    chosen.insert(actors::choose_router(peers, {0, {{"ns", std::to_string(i)}}}));
  CAF_CHECK((chosen == std::set<std::string>{"a", "b"}));
}

CAF_TEST(keys_spread_over_routers_and_all_versions_of_a_key_go_to_one) {
  std::map<std::string, actors::mesh::peer> peers{{"a", router_node("a")}, {"b", router_node("b")}};
  const auto owner_of = [&](const std::string& function, int key) {
    return actors::choose_router(peers,
                                 {.target = {{"ns", function}}, .turn = {std::to_string(key)}});
  };
  std::vector<std::string> before;
  for (int key = 0; key < 50; ++key)
    CAF_CHECK(before.emplace_back(owner_of("f", key)) == owner_of("f:prod", key));
  peers["new"] = router_node("new");
  std::set<std::string> owners;
  for (int key = 0; key < 50; ++key) {
    const auto owner = *owners.insert(owner_of("f", key)).first;
    CAF_CHECK(owner == "new" || owner == before.at(key));
  }
  CAF_CHECK_EQUAL(owners.size(), 3U);
}

CAF_TEST(a_closed_link_ends_only_its_own_calls) {
  actors::call_relay relay;
  std::map<call_id, call_disposition> fates;
  const auto note = [&](const call_result& result) { fates[result.id] = result.disposition; };
  relay.placed(1, "a", note);
  relay.placed(2, "b", note);
  const auto of_a = relay.admit({"a", 7});
  const auto of_b = relay.admit({"b", 7});
  CAF_CHECK(relay.link_closed("a") == std::vector{of_a});
  relay.answered({1, call_disposition::answered});
  CAF_CHECK((fates == std::map<call_id, call_disposition>{{1, call_disposition::unknown}}));
  CAF_CHECK(!relay.served(of_a));
  CAF_CHECK((relay.served(of_b) == actors::call_relay::origin{"b", 7}));
}

CAF_TEST(a_dispatcher_whose_successor_has_taken_over_stays_until_its_results_are_stored) {
  actors::round_planner planner;
  const actors::moment now{start, {}};
  const backlog_key backlog{{"ns", "f"}};
  (void)planner.advance(start);
  planner.round_ended(round_reply{{{7, backlog, {.target = {backlog.function}}}}}, now);
  const auto calls = all_of<function_call>(planner.advance(start));
  planner.answered({calls.at(0).id, call_disposition::answered, "", 200}, start);
  (void)planner.advance(start);
  planner.retire();
  planner.round_ended(failure{errc::conflict, "taken over"}, now);
  CAF_CHECK(planner.unfinished() > 0);
  const auto rounds = all_of<delivery_round>(planner.advance(start));
  CAF_CHECK(rounds.at(0).results.size() == 1 && rounds.at(0).wanted.empty());
}
