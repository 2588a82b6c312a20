#define CAF_SUITE edge

#include "actors/canary/analysis.hpp"
#include "net/io/open_sockets.hpp"
#include "net/io/sockets.hpp"
#include "net/proxy/authenticator.hpp"
#include "net/proxy/body_budget.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using state = actors::verdict::state;

namespace {

struct canary_rig {
  canary config = parse_as<canary>(
      kind::canary, object("c", R"("trigger": "t", "newfunction": "new", "oldfunction": "old",
                                   "weightincrement": 40, "failurethreshold": 10)")
                        .json);
  json::object trigger = parse_json(object("t", R"("functionref": {"type": "function-weights",
      "functionweights": {"new": 0, "old": 90, "other": 10}})")
                                        .json)
                             .as_object();

  state after(std::int64_t calls, std::int64_t failures, const std::string& silent_node = {}) {
    return actors::judge(config, trigger, {false, {"", calls, failures}, silent_node}).is;
  }

  [[nodiscard]] std::string weights() const {
    return json::serialize(value_at(trigger, {"spec", "functionref", "functionweights"}));
  }
};

struct gate_rig {
  net::authenticator gate{{"me", "right", "a key of sixteen bytes", "/login", 2min, "us"}};
  wall_time now = wall_time{} + std::chrono::years{60};

  net::answer log_in(const std::string& password, const std::string& client) {
    return gate.log_in(R"({"username": "me", "password": ")" + password + "\"}", client, now);
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(canary_tests, canary_rig)

CAF_TEST(a_canary_steps_only_on_good_counts_and_leaves_other_functions_alone) {
  CAF_CHECK(after(0, 0) == state::in_progress);
  after(0, 0);
  after(100, 0, "router");
  CAF_CHECK_EQUAL(weights(), R"({"new":40,"old":50,"other":10})");
  CAF_CHECK(after(1000, 109) == state::in_progress);
  CAF_CHECK(after(1, 0) == state::succeeded);
  CAF_CHECK_EQUAL(weights(), R"({"new":90,"old":0,"other":10})");
}

CAF_TEST(a_rollback_holds_for_a_successor_but_not_for_a_changed_canary) {
  after(0, 0);
  CAF_CHECK(after(100, 11, "silent") == state::failed);
  CAF_CHECK(after(0, 0) == state::failed);
  CAF_CHECK_EQUAL(weights(), R"({"new":0,"old":90,"other":10})");
  ++config.meta.generation;
  CAF_CHECK(after(0, 0) == state::in_progress);
}

CAF_TEST_FIXTURE_SCOPE_END()

CAF_TEST(counts_grow_from_zero_on_a_router_that_is_new_or_counts_anew) {
  const auto growth =
      actors::growth_of({{"a", {"same", 15, 3}}, {"b", {"later", 2, 1}}, {"c", {"new", 4, 0}}},
                        {{"a", {"same", 10, 1}}, {"b", {"earlier", 50, 9}}, {"gone", {"x", 7, 7}}});
  CAF_CHECK_EQUAL(growth.calls, 11);
  CAF_CHECK_EQUAL(growth.failures, 3);
}

CAF_TEST(an_ipv4_address_reads_the_same_through_an_ipv6_socket) {
  CAF_CHECK_EQUAL(net::resolve("[::ffff:192.0.2.1]:80").at(0).text(), "192.0.2.1:80");
  CAF_CHECK_EQUAL(net::resolve("[2001:db8::1]:80").at(0).text(), "[2001:db8::1]:80");
}

CAF_TEST(a_loads_connection_is_handed_out_once_and_only_while_fresh) {
  net::open_sockets left;
  const time_point now{1h};
  for (const auto* path : {"/taken", "/stale", "/ended"})
    left.leave(path, file_descriptor{dup(STDERR_FILENO)}, now);
  left.close("/ended");

  CAF_CHECK(static_cast<bool>(left.take("/taken", now + 1s)));
  CAF_CHECK(!left.take("/taken", now + 1s));
  CAF_CHECK(!left.take("/stale", now + net::max_idle_time));
  CAF_CHECK(!left.take("/ended", now));
}

CAF_TEST(address_ranges_cover_both_families) {
  net::address_ranges ranges;
  CAF_CHECK(ranges.add("10.8.0.0/13") && ranges.add("192.0.2.1") && ranges.add("2001:db8::/32"));
  for (const auto* inside : {"10.15.255.255", "::ffff:10.8.0.1", "192.0.2.1", "2001:db8:1::1"})
    CAF_CHECK(ranges.contains(inside));
  for (const auto* outside : {"10.16.0.0", "192.0.2.2", "2001:db9::", "", "proxy"})
    CAF_CHECK(!ranges.contains(outside));
  for (const auto* bad : {"10.0.0.0/33", "10.0.0.0/", "10.0.0/8", "::/129", "10.0.0.0/8/8"})
    CAF_CHECK(!ranges.add(bad));
}

CAF_TEST_FIXTURE_SCOPE(gate_tests, gate_rig)

CAF_TEST(a_token_works_from_its_login_to_its_expiry) {
  const auto header = "Bearer " + text_at(parse_json(log_in("right", "::1").body), {"accesstoken"});
  CAF_CHECK(gate.refusal_of(header, now - 6s).has_value());
  CAF_CHECK(!gate.refusal_of(header, now - 5s) && !gate.refusal_of(header, now + 119s));
  CAF_CHECK(gate.refusal_of(header, now + 120s).has_value());
}

CAF_TEST(failed_logins_shut_out_one_network_for_a_minute) {
  for (int i = 0; i < 10; ++i)
    CAF_CHECK_EQUAL(log_in("wrong", "2001:db8::" + std::to_string(i)).status, 401);
  CAF_CHECK_EQUAL(log_in("right", "2001:db8::ff").status, 429);
  CAF_CHECK_EQUAL(log_in("right", "2001:db8:0:1::").status, 201);
  now += 1min;
  CAF_CHECK_EQUAL(log_in("right", "2001:db8::ff").status, 201);
}

CAF_TEST_FIXTURE_SCOPE_END()

CAF_TEST(one_owners_large_bodies_leave_room_for_another_and_for_small_ones) {
  using budget = net::body_budget;
  const auto shared = std::make_shared<budget>();
  std::optional<budget::share> first{std::in_place, shared, "f"};
  budget::share second{shared, "f"};
  CAF_CHECK(first->grow_to(budget::free_bytes + budget::max_each));
  CAF_CHECK(second.grow_to(budget::free_bytes) && !second.grow_to(budget::free_bytes + 1));
  CAF_CHECK((budget::share{shared, "g"}.grow_to(budget::max_each)));
  first.reset();
  CAF_CHECK(second.grow_to(budget::max_each));
}
