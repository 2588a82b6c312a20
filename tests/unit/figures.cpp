#define CAF_SUITE figures

#include "actors/pool_manager/start_stats.hpp"
#include "api/admin/activity.hpp"
#include "api/admin/exposition.hpp"
#include "dispatch/function_meter.hpp"
#include "dispatch/traffic_meter.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using dispatch::function_meter;

CAF_TEST(a_latency_class_is_within_an_eighth_of_its_members) {
  for (duration latency = 32us; latency < 5min; latency += latency / 37) {
    const auto middle = dispatch::middle_of_latency_class(dispatch::latency_class_of(latency));
    CAF_REQUIRE(std::chrono::abs(middle - latency) <= latency / 8);
  }
  CAF_CHECK_EQUAL(dispatch::latency_class_of(0s), 0U);
  CAF_CHECK_EQUAL(dispatch::latency_class_of(1000h), dispatch::latency_classes - 1);
}

CAF_TEST(a_meter_is_bounded_and_loses_no_call) {
  function_meter meter;
  for (int i = 0; i < 1000; ++i) {
    meter.end(meter.begin("/" + std::to_string(i / 4), "M" + std::to_string(i)), {100 + i % 900});
    meter.note({{}, std::to_string(i), 500, "", "", "", "", ""});
  }
  dispatch::function_figures figures;
  meter.read([&](const auto& now) { figures = now; });
  std::uint64_t counted = 0;
  for (const auto& series : figures.series) {
    CAF_REQUIRE(series.method == "OTHER" &&
                series.statuses.size() <= function_meter::max_statuses + 9);
    for (const auto& status : series.statuses)
      counted += status.latencies.count();
  }
  CAF_CHECK_EQUAL(counted, 1000U);
  CAF_CHECK_EQUAL(figures.series.size(), function_meter::max_series + 1);
  CAF_CHECK_EQUAL(figures.failures.size(), dispatch::max_recent_failures);
  CAF_CHECK_EQUAL(figures.failures.back().request_id, "999");
}

CAF_TEST(causes_that_differ_each_time_displace_no_frequent_one) {
  function_meter meter;
  const auto fail = [&](const std::string& cause, const std::string& request_id) {
    dispatch::failed_call failure{{}, request_id, 500, "", "", "", "", ""};
    failure.cause = cause;
    meter.note(std::move(failure));
  };
  fail("frequent", "first");
  fail("frequent", "second");
  for (int i = 0; i < 100; ++i)
    fail("no order " + std::to_string(i), "");
  std::vector<dispatch::cause_count> causes;
  meter.read([&](const auto& now) { causes = now.causes; });
  CAF_REQUIRE_EQUAL(causes.size(), dispatch::max_causes);
  CAF_CHECK(causes.front().cause == "frequent" && causes.front().count == 2);
  CAF_CHECK_EQUAL(causes.front().last_request_id, "second");
  CAF_CHECK_EQUAL(causes.back().cause, "no order 99");
}

CAF_TEST(the_nodes_causes_add_up_with_the_most_frequent_first) {
  const auto parts = parse_json(R"([{"cause": "a", "count": 3, "lastTime": "3"},
                                    {"cause": "b", "count": 2, "lastTime": "2"},
                                    {"cause": "b", "count": 2, "lastTime": "1"}])");
  const auto sums = parse_json(R"([{"cause": "b", "count": 4, "lastTime": "2"},
                                   {"cause": "a", "count": 3, "lastTime": "3"}])");
  CAF_CHECK(api::sum_causes(parts.as_array()) == sums.as_array());
}

CAF_TEST(recent_seconds_forget_the_old_and_survive_a_clock_that_is_set_back) {
  recent_seconds<int, 10> seconds;
  const auto kept = [&] { return std::vector(seconds.begin(), seconds.end()); };
  for (const auto second : {100, 105, 105, 112})
    ++seconds.at(second);
  CAF_CHECK((kept() == decltype(kept()){{105, 2}, {112, 1}}));
  ++seconds.at(108);
  CAF_CHECK((kept() == decltype(kept()){{105, 2}, {108, 1}}));
}

CAF_TEST(a_cold_start_is_split_into_waiting_fetching_and_loading) {
  actors::start_stats book;
  book.claimed({1, make_function(), true}, start);
  book.receive(worker_loaded{1, {"w", {}, "uid-f", "r"}, 30ms, 10ms}, start + 100ms, {});
  const auto first = book.by_function().at("uid-f").starts.recent.at(0);
  CAF_CHECK(first.waiting == 70ms && first.fetching == 10ms && first.loading == 20ms);

  book.claimed({2, make_function(), true}, start);
  book.forget("uid-f");
  book.receive(load_failed{2, {errc::load_failed, "late"}}, start, {});
  book.receive(worker_gone{"w"}, start);
  CAF_CHECK(book.by_function().empty());
}

CAF_TEST(the_nodes_parts_add_up) {
  const auto part = [](const char* text) { return parse_json(text).as_object(); };
  auto sum = part(R"({"f": {"calls": 1, "longestMs": 5.5, "totalMs": 2, "list": [1]}})");
  api::merge_activity(
      sum, part(R"({"f": {"calls": 2, "longestMs": 3, "totalMs": 0.5, "list": [2]}, "g": {}})"));
  CAF_CHECK(
      sum ==
      part(R"({"f": {"calls": 3, "longestMs": 5.5, "totalMs": 2.5, "list": [1, 2]}, "g": {}})"));
}

CAF_TEST(an_exposition_escapes_labels_and_leaves_out_empty_families) {
  std::string text;
  api::exposition out{[&](std::string_view piece) { text += piece; }};
  out.histograms("none", "Empty.").add({}, latency_histogram{});
  out.counter("calls", "All.").add({"path", "a\"\\\n"}, 12'345'678'901);
  out.flush();
  CAF_CHECK_EQUAL(text, "# HELP calls All.\n# TYPE calls counter\n"
                        R"(calls{path="a\"\\\n"} 12345678901)"
                        "\n");
}
