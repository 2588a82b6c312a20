#define CAF_SUITE delivery

#include "actors/peers/call_relay.hpp"
#include "actors/triggers/outbox.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using actors::outbox;
using outcome = outbox::outcome;

namespace {

/// Each event's body is its id.
struct rig {
  outbox box;
  time_point now = start;
  std::map<std::string, call_id> open;
  std::map<actors::event_id, outcome> ends;
  std::size_t withdrawals = 0;

  void add(actors::event_id id, std::optional<std::int32_t> lane = {}, time_point expires = never) {
    box.add({id, {.ns = "ns", .function = "f", .body = std::to_string(id)}, lane, expires});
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
                     call_fate fate = call_fate::answered) {
    box.answered({open.at(body), fate, "cause", status}, now);
    return pass();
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
  CAF_CHECK_EQUAL(answer("1", 0, call_fate::not_sent), "");
  CAF_CHECK_EQUAL(pass(back_off::first), "1");
  CAF_CHECK_EQUAL(answer("1", 200), "2");
}

CAF_TEST(only_calls_that_ran_use_up_retries) {
  box.set_rules({.highest_success = 200, .max_retries = 1});
  add(1);
  add(2);
  CAF_CHECK_EQUAL(pass(), "1");
  for (const auto fate : {call_fate::not_sent, call_fate::unknown, call_fate::failed}) {
    CAF_CHECK_EQUAL(answer("1", 500, fate), "");
    CAF_CHECK_EQUAL(pass(back_off::longest), "1");
  }
  CAF_CHECK_EQUAL(answer("1", 204), "2");
  CAF_CHECK(ends.at(1) == outcome::failed);
  CAF_CHECK_EQUAL(box.last_error(), "request returned failure: 204");
}

CAF_TEST(a_lost_call_fails_if_it_must_not_repeat) {
  box.set_rules({.repeats_lost_calls = false});
  add(1);
  pass();
  answer("1", 0, call_fate::unknown);
  CAF_CHECK(ends.at(1) == outcome::failed);
}

CAF_TEST(an_event_gets_one_attempt_and_none_after_it_expires) {
  add(1, {}, now - 1s);
  CAF_CHECK_EQUAL(pass(), "1");
  CAF_CHECK_EQUAL(answer("1", 0, call_fate::not_sent), "");
  CAF_CHECK(ends.at(1) == outcome::abandoned);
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
  CAF_CHECK_EQUAL(answer("1", 200) + answer("2", 0, call_fate::not_sent) + pass(1min), "");
  CAF_CHECK((ends == std::map<actors::event_id, outcome>{{1, outcome::delivered},
                                                         {2, outcome::abandoned},
                                                         {3, outcome::abandoned},
                                                         {4, outcome::abandoned}}));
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
  for (const std::string name : {"unlinked", "unready", "old", "pool"})
    peers[name] = router_node(name);
  peers["unlinked"].link = 0;
  peers["unready"].listed = member{"unready", {}, role_set::all(), true, false};
  peers["old"].identity.speaks = {1, 1};
  peers["pool"].identity.roles = {};
  CAF_CHECK_EQUAL(actors::choose_router(peers, {0, "ns", "f"}), "");

  peers["a"] = router_node("a");
  peers["b"] = router_node("b");
  std::set<std::string> chosen;
  for (int i = 0; i < 50; ++i)
    chosen.insert(actors::choose_router(peers, {0, "ns", std::to_string(i)}));
  CAF_CHECK((chosen == std::set<std::string>{"a", "b"}));
}

CAF_TEST(a_closed_link_ends_only_its_own_calls) {
  actors::call_relay relay;
  std::map<call_id, call_fate> fates;
  const auto note = [&](const call_result& result) { fates[result.id] = result.fate; };
  relay.placed(1, "a", note);
  relay.placed(2, "b", note);
  const auto of_a = relay.admit({"a", 7});
  const auto of_b = relay.admit({"b", 7});
  CAF_CHECK(relay.link_closed("a") == std::vector{of_a});
  relay.answered({1, call_fate::answered});
  CAF_CHECK((fates == std::map<call_id, call_fate>{{1, call_fate::unknown}}));
  CAF_CHECK(!relay.served(of_a));
  CAF_CHECK((relay.served(of_b) == actors::call_relay::origin{"b", 7}));
}
