#define CAF_SUITE guards

#include "net/proxy/rate_limiter.hpp"
#include "net/traces/trace_context.hpp"
#include "resources/route_scope.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::net;

namespace {

const rate_limit three_a_minute{20s, 3, rate_limit::subject::address, "", 1};
constexpr time_point start{1h};

bool covers(std::string_view scope, const char* host, std::string_view path) {
  trigger_spec route;
  route.host = host;
  route.path = {path, true};
  return route_scope{scope}.covers(route);
}

} // namespace

CAF_TEST(a_limit_admits_its_burst_and_then_one_per_interval) {
  rate_limiter limiter;
  for (int i = 0; i < 3; ++i)
    CAF_CHECK(limiter.admit(three_a_minute, "a", start) == 0s);
  CAF_CHECK(limiter.admit(three_a_minute, "a", start + 5s) == 15s);
  CAF_CHECK(limiter.admit(three_a_minute, "b", start + 5s) == 0s);
  // The refused request has used up nothing.
  CAF_CHECK(limiter.admit(three_a_minute, "a", start + 20s) == 0s);
  CAF_CHECK(limiter.admit(three_a_minute, "a", start + 20s) == 20s);
  auto of_another_route = three_a_minute;
  of_another_route.id = 2;
  CAF_CHECK(limiter.admit(of_another_route, "a", start + 20s) == 0s);
}

CAF_TEST(a_flood_of_subjects_frees_no_heavy_user_and_refuses_no_newcomer) {
  rate_limiter limiter;
  for (int i = 0; i < 3; ++i)
    (void)limiter.admit(three_a_minute, "heavy", start);
  std::size_t refused = 0;
  for (std::size_t i = 0; i < 3 * rate_limiter::capacity; ++i)
    refused += limiter.admit(three_a_minute, std::to_string(i), start) > 0s ? 1 : 0;
  CAF_CHECK_EQUAL(refused, 0U);
  CAF_CHECK(limiter.admit(three_a_minute, "heavy", start) == 20s);
}

CAF_TEST(a_scope_covers_its_own_host_on_any_port) {
  CAF_CHECK(covers("a.example", "a.example", "/"));
  CAF_CHECK(covers("a.example/", "a.example:8443", "/{any:.*}"));
  CAF_CHECK(covers("/", "", "/{any}"));
  for (const auto* other : {"", "b.example", "b.a.example", "a.example.org"})
    CAF_CHECK(!covers("a.example", other, "/"));
  CAF_CHECK(!covers("/", "a.example", "/"));
}

CAF_TEST(a_scope_covers_no_template_that_can_match_outside_its_path) {
  for (const auto* inside : {"/a/b", "/a/b/", "/a/b/c", "/a/b/{rest:.*}"})
    CAF_CHECK(covers("a.example/a/b", "a.example", inside));
  for (const auto* outside : {"/", "/a", "/a/", "/a/bc", "/a/B", "/a/{b}", "/a/b{rest:.*}"})
    CAF_CHECK(!covers("a.example/a/b", "a.example", outside));
}

CAF_TEST(a_scope_is_a_plain_host_and_path) {
  for (const auto* bad : {"", "A.example", "a.example:80", "*.example", "http://a", "/{id}"})
    CAF_CHECK(test::contains(test::thrown_by([&] { (void)route_scope{bad}; }).message, "must "));
}

CAF_TEST(only_a_valid_traceparent_is_joined) {
  const std::string ids = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-";
  const auto passed_on = [](const std::string& header) {
    const auto read = trace_context::parse(header);
    return read ? read->text() : "";
  };
  CAF_CHECK_EQUAL(passed_on("00" + ids + "01"), "00" + ids + "01");
  CAF_CHECK_EQUAL(passed_on("01" + ids + "02-more"), "00" + ids + "00");
  for (const auto& bad : {"00" + ids + "01-more", "ff" + ids + "01", "00" + ids + "0A", "00" + ids,
                          "00-" + std::string(32, '0') + "-b7ad6b7169203331-01"})
    CAF_CHECK_EQUAL(passed_on(bad), "");
}
