#define CAF_SUITE key_queues

#include "turns/key_queues.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using turns::key_queues;

CAF_TEST(a_keys_calls_take_turns_in_order_and_other_keys_do_not_wait) {
  key_queues queues;
  CAF_CHECK(queues.join({1, "a"}));
  CAF_CHECK(!queues.join({2, "a"}));
  CAF_CHECK(!queues.join({3, "a"}));
  CAF_CHECK(!queues.join({4, "a"}));
  CAF_CHECK(queues.join({5, "b"}));
  CAF_CHECK(!queues.leave("a", 1));
  CAF_CHECK(queues.leave("a", 3));
  CAF_CHECK(queues.pass("a") == 2U);
  CAF_CHECK(queues.pass("a") == 4U);
  CAF_CHECK(!queues.pass("a"));
  CAF_CHECK(!queues.pass("b"));
  CAF_CHECK(queues.all().empty());
}

CAF_TEST(a_queue_is_bounded_in_calls_and_in_bytes) {
  key_queues queues;
  for (call_id id = 0; id <= key_queues::max_waiting; ++id) {
    CAF_REQUIRE(queues.has_room_for({id, "many"}));
    queues.join({id, "many"});
  }
  CAF_CHECK(!queues.has_room_for({0, "many"}));
  queues.join({1, "large", key_queues::max_waiting_bytes});
  CAF_CHECK(!queues.has_room_for({2, "large", 1}));
  CAF_CHECK(queues.has_room_for({2, "other", 1}));
  (void)queues.pass("many");
  CAF_CHECK(queues.has_room_for({0, "many"}));
}

CAF_TEST(a_call_to_its_own_chain_is_a_cycle) {
  const key_queues queues;
  CAF_CHECK_EQUAL(join(queues.cycle_with({1, "a", 0, {"x", "a", "b"}}), " "), "a b a");
  CAF_CHECK_EQUAL(join(queues.cycle_with({1, "a", 0, {"a"}}), " "), "a a");
  CAF_CHECK(queues.cycle_with({1, "c", 0, {"a", "b"}}).empty());
}

CAF_TEST(turns_that_call_each_others_keys_are_a_cycle_while_they_wait) {
  key_queues queues;
  for (const auto* key : {"a", "b", "c"})
    queues.join({0, key});
  queues.join({1, "b", 0, {"a"}});
  queues.join({2, "c", 0, {"b"}});
  CAF_CHECK_EQUAL(join(queues.cycle_with({3, "a", 0, {"c"}}), " "), "c a b c");
  CAF_CHECK(queues.cycle_with({3, "c", 0, {"a"}}).empty());
  CAF_CHECK(queues.leave("b", 1));
  CAF_CHECK(queues.cycle_with({3, "a", 0, {"c"}}).empty());
}
