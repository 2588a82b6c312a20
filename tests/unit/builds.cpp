#define CAF_SUITE builds

#include "actors/builder/build_reason.hpp"
#include "actors/builder/package_writes.hpp"
#include "base/json.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "local/store/object_rules.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::actors;
using namespace troupe::test;

namespace {

const std::string first_result(64, 'a');
const std::string second_result(64, 'b');

json::object literal(const std::string& content) {
  return {{"literal", base64_encode(content)}};
}

/// One package, under the store's rules, and a builder that can be made to forget.
struct fixture {
  json::object stored =
      parse_json(object("pkg", R"("environment": {"name": "env"})").json).as_object();
  std::optional<environment> env = parse_as<environment>(
      kind::environment, environment_object(R"("builder": {"image": "python-builder"})").json);
  std::optional<build_run> run;
  bool has_room = true;
  int builds = 0;

  fixture() { object_at(stored, {"spec"})["source"] = literal("one"); }

  [[nodiscard]] package current() const {
    return parse_as<package>(kind::package, json::serialize(stored));
  }
  [[nodiscard]] std::string status() const { return text_at(stored, {"status", "buildstatus"}); }
  [[nodiscard]] std::string served() const { return current().spec.deployment.value().digest; }

  void set(const char* key, const json::value& value) {
    auto next = stored;
    object_at(next, {"spec"})[key] = value;
    stored = local::apply_write(
        {write_object::action::replace, kind::package, {}, json::serialize(next)}, stored);
  }

  /// Returns false once there is nothing to do.
  bool step() {
    const auto code = current();
    const auto next = next_step(code, env ? &*env : nullptr, run ? &*run : nullptr, has_room);
    const overloaded carry_out{
        [](const build_step::rest&) {},
        [](const build_step::await_place&) {},
        [&](const build_step::take_place& order) {
          run = {"id", code.meta.uid, code.spec.build->content, order.attempt, order.replaces};
        },
        [&](const build_step::leave_place&) { run.reset(); },
        [&](const build_step::start&) {
          run.value().is_started = true;
          ++builds;
        },
        [&](const auto& change) {
          stored =
              local::apply_write(write_for(change, code, {{}, 0, json::serialize(stored)}), stored);
        }};
    std::visit(carry_out, next);
    return !std::holds_alternative<build_step::rest>(next) &&
           !std::holds_alternative<build_step::await_place>(next);
  }

  void settle() {
    for (int steps = 0; step(); ++steps)
      CAF_REQUIRE(steps < 10);
  }

  void build(const build_result& result) {
    settle();
    CAF_REQUIRE(status() == "running");
    run.value().result = result;
    settle();
  }

  void succeed(const std::string& archive = first_result) { build({archive, "", "done\n"}); }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(build_tests, fixture)

CAF_TEST(content_decides_whether_to_build) {
  succeed();
  CAF_CHECK(status() == "succeeded" && is_build_over(current()));
  set("source", json::object{{"type", "literal"}, {"literal", base64_encode("one")}});
  CAF_CHECK(!is_build_over(current()));
  settle();
  CAF_CHECK(builds == 1 && is_build_over(current()));
  set("buildcmd", "./build.sh");
  succeed(second_result);
  CAF_CHECK(served() == second_result);
}

CAF_TEST(the_last_good_code_outlasts_a_replaced_spec_and_a_failed_build) {
  succeed();
  set("deployment", nullptr);
  set("source", literal("two"));
  CAF_CHECK(served() == first_result);
  build({"", "it broke", "trying"});
  CAF_CHECK(status() == "failed" && served() == first_result);
  CAF_CHECK(text_at(stored, {"status", "buildlog"}) == "trying\ntroupe: it broke\n");

  set("source", literal("one"));
  settle();
  CAF_CHECK(builds == 2 && status() == "succeeded" && current().spec.has_deployment);
}

CAF_TEST(a_restart_at_any_step_ends_in_success_and_repeats_the_build_at_most_once) {
  const auto fresh = stored;
  for (int steps_before = 0; steps_before < 8; ++steps_before) {
    stored = fresh;
    builds = 0;
    for (int steps = 0; steps < steps_before || run || !is_build_over(current()); ++steps) {
      CAF_REQUIRE(steps < 30);
      if (steps == steps_before)
        run.reset();
      if (run && run->is_started)
        run->result = {first_result, "", ""};
      step();
    }
    CAF_CHECK(builds <= 2);
    CAF_CHECK(status() == "succeeded" && served() == first_result);
  }
}

CAF_TEST(a_build_fails_at_its_third_cut_off_even_if_it_queues_between_them) {
  for (int round = 1; round <= 2; ++round) {
    for (int cut_offs = 0; cut_offs < 3; ++cut_offs) {
      has_room = true;
      settle();
      CAF_REQUIRE(status() == "running");
      run.reset();
      has_room = false;
      settle();
    }
    has_room = true;
    settle();
    CAF_CHECK(builds == 3 * round && status() == "failed");
    CAF_CHECK(contains(current().spec.build->status.message, "cut off by a restart 3 times"));
    object_at(stored, {"status"})["buildstatus"] = "pending"; // A rebuild counts afresh.
  }
}

CAF_TEST(a_change_of_source_ends_the_build_that_is_running) {
  settle();
  const auto outdated = run.value().content;
  set("source", literal("two"));
  settle();
  CAF_CHECK(builds == 2 && run.value().content != outdated);
}

CAF_TEST(a_deployment_that_comes_with_its_source_is_kept_until_the_source_changes) {
  set("deployment", literal("made by hand"));
  settle();
  CAF_CHECK(builds == 0 && status() == "none");
  set("source", literal("two"));
  succeed();
  CAF_CHECK(served() == first_result);
}

CAF_TEST(pending_asks_for_a_build_even_if_it_must_queue) {
  succeed();
  object_at(stored, {"status"})["buildstatus"] = "pending";
  has_room = false;
  settle();
  CAF_CHECK(builds == 1 && status() == "pending");
  has_room = true;
  succeed(second_result);
  CAF_CHECK(served() == second_result);
}

CAF_TEST(a_failure_is_tried_again_only_when_its_cause_may_be_gone) {
  const auto repaired = std::exchange(env, std::nullopt);
  settle();
  CAF_CHECK(status() == "failed" && builds == 0);
  env = repaired;
  build({"", "it broke", ""});
  settle();
  CAF_CHECK(status() == "failed" && builds == 1);
}

CAF_TEST(a_failed_rebuild_is_not_taken_for_a_success_when_the_builder_changes) {
  succeed();
  object_at(stored, {"status"})["buildstatus"] = "pending";
  build({"", "it broke", ""});
  env.value().spec.builder.digest = "repaired";
  succeed(second_result);
  CAF_CHECK(served() == second_result);
}

CAF_TEST(a_deployment_that_is_given_during_a_build_wins) {
  settle();
  set("deployment", literal("hotfix"));
  settle();
  CAF_CHECK(!run && status() == "none");
}

CAF_TEST(the_record_keeps_its_form_across_releases) {
  const auto record = build_record::from_text("built=a content=b attempt=c");
  CAF_CHECK(record == (build_record{"a", true, "b", "c"}));
  succeed();
  // Another hash of the same content would rebuild every package at an upgrade.
  CAF_CHECK(current().spec.build->status.record.value().text() ==
            "built=" + first_result + " content=f8dee108aedfd7f81d973200090e31a0 attempt=");
}

CAF_TEST_FIXTURE_SCOPE_END()

CAF_TEST(an_exit_status_gets_the_cause_that_the_builder_printed_last) {
  const std::string exited = "the build command exited with status 1";
  const std::string cause = "build: a.py:2: SyntaxError\n";
  CAF_CHECK_EQUAL(full_reason({"", exited, "Copying\n" + cause + exited + '\n'}),
                  exited + ": a.py:2: SyntaxError");
  CAF_CHECK_EQUAL(full_reason({"", exited, cause + "a script\nwent on\nand failed\n"}), exited);
  CAF_CHECK_EQUAL(full_reason({"", exited, ""}), exited);
  CAF_CHECK_EQUAL(full_reason({"", "it timed out", cause}), "it timed out");
}
