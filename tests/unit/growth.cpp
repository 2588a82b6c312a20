#define CAF_SUITE growth

#include "actors/function/growth_gate.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

/// A function with 50 callers, whose slots come half a second after they are allowed.
struct rig {
  actors::growth_gate gate;
  time_point now = start;
  std::uint64_t slots = 1;
  double calls = 0;

  /// `rate` gives the calls per second of so many slots.
  template <class Rate>
  void run(duration length, Rate rate) {
    constexpr std::uint64_t callers = 50;
    auto asked_at = now;
    for (const auto end = now + length; now < end; now += 10ms) {
      calls += rate(static_cast<double>(slots)) / 100;
      gate.observe({now, slots, static_cast<std::uint64_t>(calls), slots < callers});
      if (gate.allowance() > 0 && now - asked_at < 500ms)
        continue;
      slots += std::min(gate.allowance(), callers - slots);
      asked_at = now;
    }
  }
};

double on_two_cores(double slots) {
  return 500 * std::min(slots, 2.0);
}

} // namespace

CAF_TEST_FIXTURE_SCOPE(growth_tests, rig)

CAF_TEST(a_function_that_computes_stops_growing_soon_after_the_cores_are_full) {
  run(50s, on_two_cores);
  CAF_CHECK_EQUAL(slots, 4U);
}

CAF_TEST(a_function_that_waits_gets_a_slot_for_each_caller) {
  run(5s, [](double count) { return 100 * count; });
  CAF_CHECK_EQUAL(slots, 50U);
}

CAF_TEST(a_function_whose_calls_are_long_is_not_held_back_at_all) {
  run(600ms, [](double count) { return count / 2; });
  CAF_CHECK_EQUAL(slots, 50U);
}

CAF_TEST(one_that_was_held_back_grows_when_its_calls_begin_to_wait) {
  run(10s, on_two_cores);
  run(10s, [](double count) { return 10 * count; });
  CAF_CHECK_EQUAL(slots, 50U);
}

CAF_TEST(one_that_was_held_back_grows_when_its_calls_get_stuck) {
  run(10s, on_two_cores);
  run(4s, [](double) { return 0.0; });
  CAF_CHECK_EQUAL(slots, 50U);
}

CAF_TEST_FIXTURE_SCOPE_END()
