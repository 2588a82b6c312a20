#define CAF_SUITE routes

#include "actors/router/route_builder.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

#include <random>

using namespace troupe;
using namespace troupe::test;

namespace {

struct fixture {
  actors::route_builder book{{}, nullptr};
  request_path path;

  fixture() { set_function(make_function()); }

  actors::route_builder::outcome set_function(function_ptr function) {
    changes batch;
    batch.functions.push_back({{"default", "f"}, std::move(function)});
    return book.apply(batch);
  }

  /// Names settle ties, so `a` counts as older than `b`. An empty spec deletes.
  actors::route_builder::outcome set(const std::string& name, const std::string& spec) {
    const auto stored = object(
        name, spec + R"(, "methods": ["GET"], "functionref": {"type": "name", "name": "f"})");
    changes batch;
    batch.others[kind::http_trigger].push_back({stored.key, nullptr});
    if (!spec.empty())
      batch.others[kind::http_trigger][0].value =
          std::make_shared<http_trigger>(parse_as<http_trigger>(kind::http_trigger, stored.json));
    return book.apply(batch);
  }

  void url(const std::string& name, const std::string& text) {
    set(name, R"("relativeurl": ")" + text + '"');
  }
  void prefix(const std::string& name, const std::string& text) {
    set(name, R"("prefix": ")" + text + '"');
  }

  /// The trigger's name and its variables.
  std::string match(std::string_view raw, std::string_view host = "any") {
    CAF_REQUIRE(path.assign(raw));
    const auto* found = book.table().match(host, path, method_bit("GET")).found;
    if (found == nullptr)
      return "none";
    std::vector<path_template::variable> variables;
    found->trigger->spec.path.capture(path, variables);
    auto text = found->trigger->meta.key.name;
    for (const auto& [name, value] : variables)
      text.append(" ").append(name).append("=").append(value);
    return text;
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(route_tests, fixture)

CAF_TEST(a_literal_beats_an_older_template_segment_by_segment) {
  url("a", "/{x}/{y}");
  url("b", "/users/{id}");
  url("c", "/users/me");
  CAF_CHECK_EQUAL(match("/users/me"), "c");
  CAF_CHECK_EQUAL(match("/users/7"), "b id=7");
  CAF_CHECK_EQUAL(match("/shops/7"), "a x=shops y=7");
  CAF_CHECK_EQUAL(match("/users/"), "none");
}

CAF_TEST(a_host_comes_first_then_exact_routes_then_the_deepest_prefix) {
  prefix("a", "/");
  prefix("b", "/api");
  prefix("c", "/api/v1/");
  url("d", "/api/v1/{x}");
  set("e", R"("prefix": "/", "host": "shop.test")");
  CAF_CHECK_EQUAL(match("/apiary"), "a");
  CAF_CHECK_EQUAL(match("/api"), "b");
  CAF_CHECK_EQUAL(match("/api/v1"), "b");
  CAF_CHECK_EQUAL(match("/api/v1/x/y"), "c");
  CAF_CHECK_EQUAL(match("/api/v1/x"), "d x=x");
  CAF_CHECK_EQUAL(match("/api/v1/x", "shop.test"), "e");
}

CAF_TEST(a_regular_expression_may_hold_braces_and_groups_and_span_segments) {
  url("a", "/files/{dir:(a|b){2}/.+}/{name}.{type:txt|md}");
  CAF_CHECK_EQUAL(match("/files/ab/c/d/notes.md"), "a dir=ab/c/d name=notes type=md");
  CAF_CHECK_EQUAL(match("/files/abc/d/notes.md"), "none");
}

CAF_TEST(an_escaped_slash_separates_nothing_and_escapes_are_decoded_once) {
  url("a", "/a/b");
  url("b", "/{x}");
  CAF_CHECK_EQUAL(match("/a%2Fb"), std::string("b x=a\0b", 7));
  CAF_CHECK_EQUAL(match("/%2561"), "b x=%61");
  CAF_CHECK(!path.assign("/%00"));
  CAF_CHECK(!path.assign("/%4"));
}

CAF_TEST(a_bad_template_is_refused) {
  for (const auto* bad :
       {"a", "/{", "/}", "/{}", "/{a b}", "/{a:}", "/{a:(}", "/{a:x)(y}", "/{a}/{A}"})
    CAF_CHECK(thrown_by([&] { return path_template{bad, false}; }).code == errc::bad_request);
}

CAF_TEST(a_conflict_and_a_missing_function_are_reported_until_they_end) {
  const auto reason = [](const actors::route_builder::outcome& outcome) {
    return outcome.reports.back().key.name + ' ' + outcome.reports.back().conditions.back().reason;
  };
  url("a", "/{x}");
  CAF_CHECK_EQUAL(reason(set("b", R"("relativeurl": "/{y}")")), "b RouteConflict");
  CAF_CHECK_EQUAL(reason(set("a", "")), "b RouteAdmitted");
  CAF_CHECK_EQUAL(reason(set_function(nullptr)), "b FunctionNotFound");
  CAF_CHECK_EQUAL(match("/1"), "none");
  CAF_CHECK_EQUAL(reason(set_function(make_function())), "b RouteAdmitted");
}

CAF_TEST(a_persistent_map_agrees_with_a_plain_one_and_leaves_its_copies_alone) {
  std::mt19937 random{1}; // NOLINT(*-generator-seed): a failure must repeat.
  dispatch::persistent_map<std::shared_ptr<int>> map;
  std::map<std::string, std::shared_ptr<int>> plain;
  std::vector<std::pair<decltype(map), decltype(plain)>> snapshots;
  for (int step = 0; step < 5000; ++step) {
    const auto key = std::to_string(random() % 700);
    map.set(key, plain[key] = random() % 3 == 0 ? nullptr : std::make_shared<int>(step));
    if (step % 500 == 0)
      snapshots.emplace_back(map, plain);
  }
  for (const auto& [then, expected] : snapshots)
    CAF_CHECK(std::all_of(expected.begin(), expected.end(), [&copy = then](auto& one) {
      return copy.find(one.first) == one.second;
    }));
  for (const auto& [key, value] : plain)
    map.set(key, nullptr);
  CAF_CHECK(map.empty());
}

CAF_TEST_FIXTURE_SCOPE_END()
