#define CAF_SUITE scheduler

#include "actors/pool_manager/scheduler.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::actors;
using namespace troupe::test;

namespace {

struct rig {
  scheduler machine;
  time_point now = start;
  std::uint64_t attempt = 0;
  scheduler::effects unread;
  std::map<std::string, function_ptr> functions;

  explicit rig(const std::string& spec = {}, capacity limits = {100, 8}) : machine{limits, 0} {
    define("f", spec);
    for (const auto* router : {"router", "a", "b"})
      receive(router_joined{router});
  }

  void record(const scheduler::effects& effects) {
    unread.insert(unread.end(), effects.begin(), effects.end());
  }

  template <class Message>
  void receive(const Message& message) {
    record(machine.receive(message, now));
  }

  /// The effects of that type since the last time that we took them.
  template <class T>
  std::vector<T> take() {
    auto found = all_of<T>(unread);
    std::erase_if(unread, [](const auto& effect) { return std::holds_alternative<T>(effect); });
    return found;
  }

  static holder holder_of(const std::string& name = "f") { return {"router", "uid-" + name}; }

  void define(const std::string& name, const std::string& spec = {},
              const std::string& code = "code") {
    functions[name] = make_function(spec, code, name);
    record(machine.update({{{"default", name}, functions[name]}}, now));
  }

  void ask(std::uint32_t workers, const std::string& name = "f") {
    receive(lookup{holder_of(name), functions[name]->revision, ++attempt, workers});
  }

  void load(const claim_worker& claim) {
    const auto& function = *claim.function;
    receive(worker_loaded{
        claim.claim,
        {"w" + std::to_string(claim.claim), {}, function.meta().uid, function.revision}});
  }

  lease get_worker(const std::string& name = "f") {
    ask(1, name);
    load(take<claim_worker>().at(0));
    return take<lookup_answered>().at(0).leases.at(0);
  }

  void ask_from(const std::string& router) {
    receive(lookup{{router, "uid-f"}, functions["f"]->revision, ++attempt, 1});
  }

  void adopt(const std::vector<worker_id>& workers, std::set<std::string> routers) {
    std::vector<loaded_worker> running;
    running.reserve(workers.size());
    for (const auto& id : workers)
      running.push_back({id, {}, "uid-f", functions["f"]->revision});
    record(machine.adopt(running, now));
    receive(routers_expected{std::move(routers)});
  }

  void fail_claim() {
    receive(load_failed{take<claim_worker>().at(0).claim, {errc::load_failed, "boom"}});
  }

  void pass(duration time) { record(machine.advance(now += time)); }
};

} // namespace

CAF_TEST(a_worker_counts_against_concurrency_until_it_is_gone) {
  rig pool{R"("concurrency": 3)"};
  pool.ask(10);
  const auto claims = pool.take<claim_worker>();
  CAF_REQUIRE_EQUAL(claims.size(), 3U);
  for (const auto& claim : claims) {
    pool.load(claim);
    pool.ask(10);
  }
  const auto broken = pool.take<lookup_answered>().at(0).leases.at(0);
  pool.receive(lease_returned{rig::holder_of(), broken.id, 1, worker_health::broken});
  CAF_CHECK(pool.take<stop_worker>().at(0).at_once);
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.receive(worker_gone{broken.worker});
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 1U);
}

CAF_TEST(beyond_a_worker_per_core_a_function_doubles_only_while_the_cpu_has_room) {
  rig pool{{}, {100, 2}};
  pool.get_worker();
  pool.get_worker();
  pool.ask(50);
  CAF_CHECK_EQUAL(pool.take<measure_cpu>().size(), 1U);
  pool.receive(cpu_measured{"uid-f", true});
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.pass(1s);
  CAF_CHECK_EQUAL(pool.take<measure_cpu>().size(), 1U);
  pool.receive(cpu_measured{"uid-f", false});
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 2U);
}

CAF_TEST(a_load_is_tried_twice_and_then_ever_more_rarely) {
  rig pool;
  pool.ask(1);
  pool.fail_claim();
  CAF_CHECK(pool.take<lookup_failed>().empty());
  for (const auto expected : {1s, 2s, 4s, 8s, 16s, 30s, 30s}) {
    pool.fail_claim();
    CAF_CHECK(pool.take<lookup_failed>().at(0).retry_after == expected);
    pool.pass(expected);
    CAF_CHECK(pool.take<claim_worker>().empty());
    pool.ask(5);
  }
  pool.fail_claim();
  pool.define("f", {}, "repaired");
  pool.ask(1);
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 1U);
}

CAF_TEST(idle_workers_are_recalled_down_to_those_retained) {
  rig pool{R"("idletimeout": 10, "retainPods": 1)"};
  pool.get_worker();
  const auto newest = pool.get_worker();
  pool.pass(10s);
  const auto recalls = pool.take<lease_recalled>();
  CAF_REQUIRE_EQUAL(recalls.size(), 1U);
  CAF_CHECK(recalls[0].id == newest.id && recalls[0].if_idle_for == 10s);
  pool.receive(lease_returned{rig::holder_of(), newest.id});
  pool.pass(1h);
  CAF_CHECK_EQUAL(pool.take<stop_worker>().size(), 1U);
  CAF_CHECK(pool.take<lease_recalled>().empty());
}

CAF_TEST(at_the_bound_the_worker_that_is_really_the_idlest_makes_room) {
  rig pool{{}, {2, 8}};
  pool.define("g");
  pool.define("h");
  const auto first = pool.get_worker("f");
  pool.pass(1s);
  const auto second = pool.get_worker("g");
  pool.pass(10s);
  pool.ask(1, "h");
  CAF_CHECK(pool.take<lease_recalled>().at(0).id == first.id);
  pool.receive(lease_kept{rig::holder_of("f"), first.id, 2s});
  CAF_CHECK(pool.take<lease_recalled>().at(0).id == second.id);
  pool.receive(lease_returned{rig::holder_of("g"), second.id});
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.receive(worker_gone{second.worker});
  CAF_CHECK(pool.take<claim_worker>().at(0).function->meta().uid == "uid-h");
}

CAF_TEST(a_busy_function_cannot_keep_the_whole_node_for_ever) {
  rig pool{{}, {1, 8}};
  pool.define("g");
  const auto busy = pool.get_worker("f");
  pool.pass(1s);
  pool.ask(1, "g");
  CAF_CHECK(pool.take<lease_recalled>().at(0).if_idle_for > 0s);
  pool.receive(lease_kept{rig::holder_of("f"), busy.id, 0s});
  pool.pass(1s);
  CAF_CHECK(pool.take<lease_recalled>().at(0).if_idle_for == 0s);
}

CAF_TEST(an_update_withdraws_claims_and_a_late_worker_is_stopped) {
  rig pool;
  pool.ask(1);
  const auto claim = pool.take<claim_worker>().at(0);
  pool.define("f", {}, "new code");
  CAF_CHECK(pool.take<withdraw_claim>().at(0).cancel.even_if_loading);
  pool.load(claim);
  CAF_CHECK_EQUAL(pool.take<stop_worker>().size(), 1U);
  CAF_CHECK(pool.take<lookup_answered>().empty());
}

CAF_TEST(a_successor_leases_and_stops_nothing_that_a_silent_router_may_hold) {
  rig pool{R"("concurrency": 2, "idletimeout": 1)"};
  pool.adopt({"held", "unknown"}, {"a", "b"});
  pool.receive(holdings{{"a", "uid-f"}, 1, {{7, "held", pool.functions["f"]->revision, {}, 1}}});
  pool.receive(router_reported{"a"});
  pool.ask(1);
  pool.pass(1h);
  CAF_CHECK(pool.take<lookup_answered>().empty());
  CAF_CHECK(pool.take<stop_worker>().empty() && pool.take<claim_worker>().empty());
  pool.receive(router_gone{"b"});
  CAF_CHECK(pool.take<lookup_answered>().at(0).leases.at(0).worker == "unknown");
}

CAF_TEST(what_a_vanished_router_may_hold_is_replaced_and_not_leased_again) {
  rig pool;
  pool.adopt({"unknown"}, {"a"});
  pool.receive(router_gone{"a", router_exit::vanished});
  CAF_CHECK(pool.take<stop_worker>().at(0).worker == "unknown");
}

CAF_TEST(a_router_that_has_restarted_still_gets_to_report_what_it_holds) {
  rig pool;
  pool.adopt({"w"}, {"a"});
  pool.receive(router_gone{"a", router_exit::vanished, true});
  CAF_CHECK(pool.take<stop_worker>().empty());
  pool.receive(router_joined{"a"});
  pool.receive(router_reported{"a"});
  CAF_CHECK_EQUAL(pool.take<stop_worker>().size(), 1U);
}

CAF_TEST(routers_that_call_a_cold_function_together_share_one_worker) {
  rig pool{R"("requestsPerPod": 10)"};
  for (const auto* router : {"router", "a", "b"})
    pool.ask_from(router);
  const auto claims = pool.take<claim_worker>();
  CAF_REQUIRE_EQUAL(claims.size(), 1U);
  pool.load(claims[0]);
  std::vector<std::uint32_t> slots;
  for (const auto& answer : pool.take<lookup_answered>())
    slots.push_back(answer.leases.at(0).slots);
  CAF_CHECK((slots == std::vector<std::uint32_t>{4, 3, 3}));
}

CAF_TEST(a_latecomer_gets_unused_slots_before_a_worker_is_started) {
  rig pool{R"("requestsPerPod": 10)"};
  const auto first = pool.get_worker();
  pool.ask_from("a");
  CAF_CHECK(pool.take<slots_wanted>().at(0).if_idle_for > 0s);
  pool.receive(lease_returned{rig::holder_of(), first.id, 4});
  pool.receive(slots_offered{rig::holder_of()});
  const auto lent = pool.take<lookup_answered>().at(0).leases.at(0);
  CAF_CHECK(lent.worker == first.worker && lent.slots == 4U);
  CAF_CHECK(pool.take<claim_worker>().empty());

  pool.ask_from("b");
  pool.receive(slots_offered{rig::holder_of()});
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.pass(1s); // The other holder never answers.
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 1U);
}

CAF_TEST(routers_take_turns_at_a_single_slot) {
  rig pool{R"("concurrency": 1)"};
  auto held = pool.get_worker();
  std::vector<std::string> order{"router"};
  for (const auto* router : {"router", "a", "b"})
    pool.ask_from(router);
  while (order.size() < 6) {
    pool.pass(1s);
    const auto asked = pool.take<slots_wanted>();
    CAF_REQUIRE(!asked.empty() && asked.back().if_idle_for == 0s);
    pool.receive(lease_returned{asked.back().to, held.id, 1});
    const auto answer = pool.take<lookup_answered>().at(0);
    held = answer.leases.at(0);
    order.push_back(answer.to.router);
    pool.ask_from(order.back());
  }
  CAF_CHECK((order == std::vector<std::string>{"router", "a", "b", "router", "a", "b"}));
}

CAF_TEST(routers_take_turns_while_the_pool_cannot_start_a_worker) {
  rig pool;
  pool.get_worker();
  pool.ask_from("a");
  pool.receive(slots_offered{rig::holder_of()});
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 1U);
  CAF_CHECK(pool.take<slots_wanted>().back().if_idle_for > 0s);
  pool.pass(1s);
  CAF_CHECK(pool.take<slots_wanted>().at(0).if_idle_for == 0s);
}

CAF_TEST(a_lost_router_keeps_its_slots_and_a_dead_ones_workers_are_replaced) {
  rig pool{R"("concurrency": 1)"};
  const auto held = pool.get_worker();
  pool.receive(router_lost{"router"});
  pool.ask_from("a");
  pool.pass(1h);
  CAF_CHECK(pool.take<lookup_answered>().empty() && pool.take<stop_worker>().empty());
  pool.receive(router_gone{"router"});
  CAF_CHECK(pool.take<stop_worker>().at(0).worker == held.worker);
  pool.receive(worker_gone{held.worker});
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 1U);
}

CAF_TEST(a_drained_router_leaves_its_workers_to_the_others) {
  rig pool;
  const auto held = pool.get_worker();
  pool.receive(router_gone{"router", router_exit::drained});
  pool.ask_from("a");
  CAF_CHECK(pool.take<lookup_answered>().at(0).leases.at(0).worker == held.worker);
}

CAF_TEST(a_failed_load_fails_no_router_while_another_has_a_worker) {
  rig pool;
  pool.get_worker();
  pool.ask_from("a");
  pool.receive(slots_offered{rig::holder_of()});
  pool.fail_claim();
  pool.fail_claim();
  pool.pass(100ms);
  CAF_CHECK(pool.take<lookup_failed>().empty());
  CAF_CHECK(pool.take<slots_wanted>().back().if_idle_for == 0s);
}

CAF_TEST(a_demand_restated_after_its_answer_starts_nothing) {
  rig pool;
  pool.get_worker();
  pool.receive(lookup{rig::holder_of(), pool.functions["f"]->revision, pool.attempt, 5});
  CAF_CHECK(pool.take<claim_worker>().empty());
}

CAF_TEST(a_runtime_that_is_dead_whenever_it_is_taken_ends_in_a_back_off) {
  rig pool;
  pool.ask(1);
  int tries = 0;
  for (; tries < 100 && pool.take<lookup_failed>().empty(); ++tries)
    pool.receive(load_failed{pool.take<claim_worker>().at(0).claim, {errc::worker_lost, "gone"}});
  CAF_CHECK_EQUAL(tries, 6);
}

CAF_TEST(a_new_revision_gets_its_own_free_tries_with_dead_workers) {
  rig pool;
  pool.get_worker(); // Its lease keeps the fleet, and what that remembers.
  for (const auto* code : {"second", "third"}) {
    pool.define("f", {}, code);
    pool.ask(1);
    int tries = 0;
    for (; tries < 100 && pool.take<lookup_failed>().empty(); ++tries)
      pool.receive(load_failed{pool.take<claim_worker>().at(0).claim, {errc::worker_lost, "gone"}});
    CAF_CHECK_EQUAL(tries, 6);
  }
}

CAF_TEST(a_lease_reported_before_the_functions_are_known_gets_their_limits) {
  const auto function = make_function(R"("requestsPerPod": 2)");
  scheduler machine{{}, 0};
  (void)machine.adopt({{"w", {}, "uid-f", function->revision}}, start);
  (void)machine.receive(router_joined{"router"}, start);
  (void)machine.receive(holdings{rig::holder_of(), 1, {{7, "w", function->revision, {}, 10}}},
                        start);
  const auto resized = all_of<lease_resized>(machine.update({{{"default", "f"}, function}}, start));
  CAF_CHECK_EQUAL(resized.at(0).change, -8);
}

CAF_TEST(workers_that_outlived_every_router_serve_without_a_new_start) {
  rig pool;
  pool.adopt({"w"}, {});
  pool.pass(1min);
  pool.ask(1);
  CAF_CHECK(pool.take<lookup_answered>().at(0).leases.at(0).worker == "w");
  CAF_CHECK(pool.take<claim_worker>().empty() && pool.take<stop_worker>().empty());
}

CAF_TEST(min_scale_is_kept_without_a_call_and_refilled_after_a_pause) {
  rig pool{newdeploy(3, 4) + R"(, "idletimeout": 1)", {100, 1}};
  const auto claims = pool.take<claim_worker>();
  CAF_REQUIRE_EQUAL(claims.size(), 3U);
  for (const auto& claim : claims)
    pool.load(claim);
  pool.pass(1h);
  CAF_CHECK(pool.take<stop_worker>().empty());

  pool.receive(worker_gone{"w" + std::to_string(claims.front().claim)});
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.pass(1s);
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 1U);
}

CAF_TEST(a_router_gets_a_part_of_every_worker_that_min_scale_keeps) {
  rig pool{newdeploy(2, 2)};
  const auto claims = pool.take<claim_worker>();
  pool.load(claims.at(0));
  pool.ask(1);
  const auto asked = pool.take<lookup_answered>().at(0).leases.at(0);
  CAF_CHECK_EQUAL(asked.slots, 334U);
  pool.load(claims.at(1));
  const auto given = pool.take<lookup_answered>().at(0).leases.at(0);
  CAF_CHECK(given.worker != asked.worker);

  pool.receive(lease_returned{rig::holder_of(), given.id});
  CAF_CHECK(pool.take<lookup_answered>().empty());
}

CAF_TEST(a_worker_that_min_scale_keeps_makes_room_only_for_a_caller_with_no_other_hope) {
  rig pool{newdeploy(1, 1), {1, 8}};
  pool.load(pool.take<claim_worker>().at(0));
  pool.define("rival", newdeploy(1, 1));
  pool.pass(5s);
  pool.define("called");
  pool.ask(1, "called");
  CAF_CHECK(pool.take<stop_worker>().empty());
  pool.pass(1s);
  pool.receive(worker_gone{pool.take<stop_worker>().at(0).worker});
  CAF_CHECK(pool.take<claim_worker>().at(0).function == pool.functions["called"]);
}

CAF_TEST(one_function_leaves_room_for_the_others) {
  rig pool{{}, {256, 1000}};
  pool.define("g");
  pool.ask(300);
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 224U);
  pool.ask(300, "g");
  CAF_CHECK_EQUAL(pool.take<claim_worker>().size(), 28U);
}

CAF_TEST(a_storm_of_starts_evicts_no_worker_that_is_in_use) {
  rig pool{{}, {8, 8}};
  pool.get_worker();
  for (auto number = 0; number < 20; ++number) {
    const auto name = "cold" + std::to_string(number);
    pool.define(name);
    pool.ask(1, name);
  }
  const auto claims = pool.take<claim_worker>();
  CAF_REQUIRE_EQUAL(claims.size(), 7U);
  pool.pass(5s);
  CAF_CHECK(pool.take<lease_recalled>().empty());
}

CAF_TEST(a_load_that_hangs_is_raced_and_the_loser_is_ended) {
  rig pool;
  pool.ask(1);
  const auto hung = pool.take<claim_worker>().at(0).claim;
  pool.pass(1min); // A wait for a generic worker is not the load's.
  pool.receive(load_began{hung});
  pool.pass(9s);
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.pass(1s);
  const auto second = pool.take<claim_worker>();
  CAF_REQUIRE_EQUAL(second.size(), 1U);
  pool.receive(load_began{second[0].claim});
  pool.pass(1min);
  CAF_CHECK(pool.take<claim_worker>().empty());
  pool.load(second[0]);
  const auto ended = pool.take<withdraw_claim>().at(0).cancel;
  CAF_CHECK(ended.claim == hung && ended.even_if_loading);
}

CAF_TEST(slow_loads_that_fail_end_in_the_back_off) {
  rig pool;
  pool.ask(1);
  const auto first = pool.take<claim_worker>().at(0).claim;
  pool.receive(load_began{first});
  pool.pass(15s);
  pool.receive(load_failed{first, {errc::load_failed, "boom"}});
  pool.fail_claim();
  CAF_CHECK(pool.take<claim_worker>().empty());
  CAF_CHECK_EQUAL(pool.take<lookup_failed>().size(), 1U);
}

CAF_TEST(a_first_load_that_may_have_no_rival_is_left_to_its_time_limit) {
  rig pool{R"("concurrency": 1)"};
  pool.ask(1);
  pool.receive(load_began{pool.take<claim_worker>().at(0).claim});
  pool.pass(1min);
  CAF_CHECK(pool.take<claim_worker>().empty() && pool.take<withdraw_claim>().empty());
}

CAF_TEST(a_trial_fails_if_its_worker_never_comes) {
  rig pool;
  auto next = *make_function({}, "next");
  next.version = std::make_shared<const function_version>();
  release history;
  history.candidate = std::make_shared<const resolved_function>(next);
  auto live = *pool.functions["f"];
  live.history = std::make_shared<const release>(history);
  pool.record(pool.machine.update(
      {{{"default", "f"}, std::make_shared<const resolved_function>(live)}}, pool.now));
  CAF_CHECK_EQUAL(pool.take<claim_worker>().at(0).function->revision, next.revision);

  pool.pass(299s);
  CAF_CHECK(pool.take<load_observed>().empty());
  pool.pass(1s);
  CAF_CHECK(pool.take<load_observed>().at(0).trouble.has_value());
  CAF_CHECK_EQUAL(pool.take<withdraw_claim>().size(), 1U);
}
