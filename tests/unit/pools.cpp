#define CAF_SUITE pools

#include "actors/pool/start_health.hpp"
#include "actors/pool/warm_pool.hpp"
#include "base/digest.hpp"
#include "base/files.hpp"
#include "local/launcher/cpu_probe.hpp"
#include "local/launcher/start_planner.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::actors;
using namespace troupe::test;

CAF_TEST(claims_grow_the_pool_and_a_functions_first_goes_ahead) {
  warm_pool pool;
  (void)pool.set_size(3, start);
  (void)pool.receive(claim_worker{1, nullptr, false}, start);
  const auto grown = pool.receive(claim_worker{2, nullptr, true}, start);
  CAF_CHECK(all_of<warm_pool::resize>(grown).at(0).size == 5U);
  const auto served = pool.receive(worker_ready{"w"}, start);
  CAF_CHECK_EQUAL(std::get<warm_pool::resize>(served.at(0)).size, 4U);
  CAF_CHECK_EQUAL(std::get<load_worker>(served.at(1)).claim, 2U);
}

CAF_TEST(a_changed_environment_reaches_the_launcher_even_at_the_same_size) {
  warm_pool pool;
  (void)pool.set_size(1, start);
  CAF_CHECK(all_of<warm_pool::resize>(pool.set_size(1, start)).size() == 1);
}

CAF_TEST(surplus_workers_are_stopped_after_a_while) {
  warm_pool pool;
  (void)pool.set_size(1, start);
  (void)pool.receive(worker_ready{"a"}, start);
  CAF_CHECK(all_of<stop_worker>(pool.receive(worker_ready{"b"}, start)).empty());
  CAF_CHECK_EQUAL(all_of<stop_worker>(pool.advance(start + 3s)).size(), 1U);
  CAF_CHECK_EQUAL(pool.ready(), 1U);
}

namespace {

void run_until_crash(start_health& health, const worker_id& worker, time_point from,
                     duration life) {
  health.receive(worker_ready{worker}, from);
  health.receive(worker_crashed{worker, "boom"}, from + life);
  health.receive(worker_gone{worker});
}

start_health crash_looping() {
  start_health health;
  run_until_crash(health, "a", start, 2s);
  CAF_CHECK(!health.trouble());
  run_until_crash(health, "b", start + 3s, 2s);
  return health;
}

} // namespace

CAF_TEST(a_crash_loop_ends_only_once_a_worker_has_lasted) {
  auto health = crash_looping();
  health.receive(worker_ready{"c"}, start + 6s);
  health.advance(start + 9s);
  CAF_CHECK(contains(health.trouble().value().message, "boom"));
  health.advance(start + 10s);
  CAF_CHECK(!health.trouble() && health.next_deadline() == never);
}

CAF_TEST(a_taken_worker_ends_a_crash_loop_unless_another_crashes) {
  auto health = crash_looping();
  health.receive(worker_ready{"c"}, start + 6s);
  health.taken("c");
  CAF_CHECK(health.next_deadline() == start + 10s);
  run_until_crash(health, "d", start + 7s, 2s);
  CAF_CHECK(health.trouble() && health.next_deadline() == never);
}

CAF_TEST(workers_that_end_together_or_late_are_no_crash_loop) {
  start_health health;
  for (const auto* worker : {"a", "b", "c"})
    health.receive(worker_ready{worker}, start);
  for (const auto* worker : {"a", "b", "c"})
    health.receive(worker_crashed{worker, "killed"}, start + 1s);
  CAF_CHECK(!health.trouble());
  run_until_crash(health, "d", start + 2s, 1min);
  run_until_crash(health, "e", start + 2min, 1min);
  CAF_CHECK(!health.trouble());
}

CAF_TEST(a_pod_that_is_ready_between_its_back_offs_stays_in_trouble) {
  start_health health;
  run_until_crash(health, "pod", start, 2s);
  health.receive(start_failed{{errc::load_failed, "exited"}});
  health.receive(worker_ready{"pod"}, start + 12s);
  CAF_CHECK(contains(health.trouble().value().message, "exited"));
}

CAF_TEST(a_ready_worker_ends_a_recalled_failure_to_start_but_not_a_recalled_crash_loop) {
  const auto loop = crash_looping().trouble().value().message;
  for (const auto& message : {loop, std::string{"cannot start"}}) {
    start_health recalls_first;
    recalls_first.recall(message);
    CAF_CHECK_EQUAL(recalls_first.trouble().value().message, message);
    recalls_first.receive(worker_ready{"w"}, start);
    start_health recalls_late;
    recalls_late.receive(worker_ready{"w"}, start);
    recalls_late.recall(message);
    for (auto* health : {&recalls_first, &recalls_late}) {
      CAF_CHECK_EQUAL(health->trouble().has_value(), message == loop);
      health->advance(start + 30s);
      CAF_CHECK(!health->trouble());
    }
  }
}

CAF_TEST(starts_are_bounded_but_a_slow_one_holds_up_no_other_pool) {
  local::start_planner planner{1, 100};
  planner.resize("slow", 1, false);
  planner.started("slow", "w", start);
  planner.resize("idle", 1, false);
  planner.resize("wanted", 1, true);
  CAF_CHECK(!planner.next(start));
  CAF_CHECK(planner.next(planner.next_review(start)) == "wanted");
}

CAF_TEST(a_runtime_that_cannot_start_backs_off_and_is_reported_the_second_time) {
  local::start_planner planner{2, 100};
  planner.resize("p", 1, true);
  auto now = start;
  for (const auto pause : {50ms, 100ms, 200ms}) {
    CAF_REQUIRE(planner.next(now) == "p");
    planner.started("p", "w", now);
    planner.died("p", "w", {errc::load_failed, "boom"}, now);
    CAF_CHECK_EQUAL(planner.trouble("p", now).has_value(), pause > 50ms);
    CAF_CHECK(!planner.next(now + pause - 1ms));
    now += pause;
  }
}

CAF_TEST(all_pools_together_are_bounded_until_a_caller_waits) {
  local::start_planner planner{8, 1};
  planner.resize("a", 3, false);
  planner.started("a", "w", start);
  planner.resize("b", 3, false);
  CAF_CHECK(!planner.next(start));
  planner.resize("b", 4, true);
  CAF_CHECK(planner.next(start) == "b");
}

CAF_TEST(the_tightest_cpu_quota_on_the_way_to_the_root_counts) {
  const scratch_path root{fs::temp_directory_path() / ("troupe-" + random_hex(8))};
  fs::create_directories(root.get() / "slice/unit");
  const auto percent = [&](const char* group) {
    return static_cast<int>(100 * std::min(local::cpu_quota(root.get(), group), 64.0));
  };
  replace_file(root.get() / "slice/unit/cpu.max", "max 100000\n");
  CAF_CHECK_EQUAL(percent("/slice/unit"), 6400);
  replace_file(root.get() / "slice/cpu.max", "150000 100000\n");
  CAF_CHECK_EQUAL(percent("/slice/unit"), 150);
  replace_file(root.get() / "slice/unit/cpu.max", "50000 100000\n");
  CAF_CHECK_EQUAL(percent("/slice/unit"), 50);
  // A container may see its own group as the root.
  replace_file(root.get() / "cpu.max", "200000 100000\n");
  CAF_CHECK_EQUAL(percent("/"), 200);
  CAF_CHECK_EQUAL(percent("/not/mounted"), 200);
}
