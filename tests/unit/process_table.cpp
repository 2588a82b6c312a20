#define CAF_SUITE process_table

#include "local/launcher/process_table.hpp"

#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using local::process_table;

namespace {

/// Has the worker `w` loading since `start`.
struct fixture {
  const function_ptr function = make_function();
  process_table table{1, 10};

  fixture() {
    table.provision(*function->env, 1, false, true, start);
    CAF_REQUIRE(table.next_start(start).has_value());
    table.started("w", *function->env, start);
    table.start_ended("w", true, start);
    table.receive(load_worker{7, "w", function}, start);
    CAF_REQUIRE_EQUAL(all_of<load_worker>(table.settle(start)).size(), 1U);
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(process_table_tests, fixture)

CAF_TEST(a_load_that_outlasts_its_timeout_fails_and_its_process_is_killed) {
  const auto deadline = start + function->scaling().start_timeout;
  CAF_CHECK(table.settle(deadline - 1ms).empty());
  const auto effects = table.settle(deadline);
  CAF_CHECK(contains(all_of<load_failed>(effects).at(0).why.message, "SpecializationTimeout"));
  CAF_CHECK(all_of<process_table::signal_process>(effects).at(0).is_kill);
}

CAF_TEST(a_process_that_ends_during_its_load_is_never_reported_as_loaded) {
  table.process_ended("w", "exited with status 1", start);
  CAF_CHECK(table.settle(start).empty());
  table.load_ended("w", process_table::load_result{}, start);
  const auto effects = table.settle(start);
  CAF_CHECK(all_of<worker_loaded>(effects).empty());
  CAF_CHECK(contains(all_of<load_failed>(effects).at(0).why.message, "exited with status 1"));
  CAF_CHECK(table.entries().empty());
}

CAF_TEST(a_start_that_hangs_is_told_once_to_each_listener_and_fails_no_claim) {
  table.started("silent", *function->env, start);
  const auto due = table.next_deadline(start + 1s);
  CAF_CHECK(due == start + local::start_patience);
  for (int listeners = 0; listeners < 2; ++listeners) {
    const auto told = all_of<process_table::tell_pool>(table.settle(due));
    CAF_CHECK(std::get<start_failed>(told.at(0).news).is_worth_waiting);
    CAF_CHECK(table.settle(due).empty());
    table.provision(*function->env, 1, false, true, due);
  }
}

CAF_TEST(a_deleted_functions_log_is_dropped_after_its_last_worker) {
  table.load_ended("w", process_table::load_result{}, start);
  table.receive(forget_log{"uid-f"}, start);
  CAF_CHECK(all_of<forget_log>(table.settle(start)).empty());
  table.process_ended("w", "was killed", start);
  CAF_CHECK_EQUAL(all_of<forget_log>(table.settle(start)).size(), 1U);
}

CAF_TEST_FIXTURE_SCOPE_END()
