#define CAF_SUITE releases

// The catalog's and the releaser's decisions, with a map in place of the store.

#include "actors/releaser/release_writes.hpp"
#include "base/json.hpp"
#include "messages/health.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

struct fixture {
  actors::catalog known{"key"};
  store_version revision = 1;
  stored_object function = function_object("f");
  stored_object code;
  std::map<std::string, json::object> versions;
  function_ptr served;

  fixture() {
    known.put(kind::environment, environment_object());
    known.put(kind::function, function);
    push("1");
  }

  void look() {
    for (const auto& [key, value] : known.take_changes().functions)
      if (key.name == "f")
        served = value;
  }

  void store(json::object version) {
    const auto name = text_at(version, {"metadata", "name"});
    auto& metadata = object_at(version, {"metadata"});
    metadata["uid"] = "uid-" + name;
    metadata["resourceVersion"] = std::to_string(++revision);
    known.put(kind::version, {{"default", name}, revision, json::serialize(version)});
    versions[name] = std::move(version);
    look();
  }

  [[nodiscard]] std::optional<json::object> next_version() const {
    return actors::new_version(*served->history, parse_json(function.json).as_object(),
                               parse_json(code.json).as_object());
  }

  void push(const std::string& text) {
    known.put(kind::package, code = package_object(text, ++revision));
    look();
    store(next_version().value());
  }

  void end_trial(std::optional<failure> trouble = {}) {
    const auto tried = served->history->candidate;
    auto version = versions.at(tried->version->meta.key.name);
    actors::after_load(release_record::in(version), {tried, std::move(trouble), true})
        .store_in(version);
    store(std::move(version));
  }

  [[nodiscard]] std::string live() const { return served->version->meta.key.name; }
  [[nodiscard]] std::string state() const {
    return std::string{name_of(health_of(*served, {}).state)};
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(release_tests, fixture)

CAF_TEST(a_version_is_live_only_once_it_has_loaded) {
  const auto first = served->revision;
  CAF_CHECK_EQUAL(state(), "untried");
  push("2");
  CAF_CHECK_EQUAL(served->revision, first);
  CAF_CHECK_EQUAL(state(), "releasing");
  end_trial();
  CAF_CHECK_EQUAL(live(), "f-v2");
  CAF_CHECK_NOT_EQUAL(served->revision, first);
  CAF_CHECK_EQUAL(state(), "idle");
}

CAF_TEST(a_failed_version_is_tried_again_only_in_another_runtime) {
  push("2");
  end_trial(failure{errc::load_failed, "no such module"});
  CAF_CHECK_EQUAL(live(), "f-v1");
  CAF_CHECK_EQUAL(state(), "outdated");
  CAF_CHECK(!served->history->candidate && !served->history->is_under_way());

  known.put(kind::environment,
            object("env", R"("version": 3, "runtime": {"image": "another"})", ++revision));
  look();
  CAF_REQUIRE(served->history->candidate != nullptr);
  end_trial();
  CAF_CHECK_EQUAL(live(), "f-v2");
}

CAF_TEST(no_number_of_failed_versions_pushes_out_the_live_one) {
  for (auto count = 2; count <= 13; ++count) {
    push(std::to_string(count));
    end_trial(failure{errc::load_failed, "no such module"});
  }
  std::string expired;
  for (const auto& [what, meta] : served->history->to_remove)
    expired += meta.key.name + ' ';
  CAF_CHECK_EQUAL(expired, "f-v3 f-v2 ");
  CAF_CHECK_EQUAL(live(), "f-v1");
}

CAF_TEST(the_last_good_version_stays_while_its_environment_is_gone) {
  for (auto count = 2; count <= 11; ++count) {
    push(std::to_string(count));
    end_trial(failure{errc::load_failed, "no such module"});
  }
  known.erase(kind::environment, {"default", "env"});
  look();
  CAF_CHECK(served->history->to_remove.empty());
}

CAF_TEST(no_version_is_made_of_code_that_has_changed_since_it_was_seen) {
  known.put(kind::package, package_object("2", ++revision));
  look();
  code = package_object("3", ++revision);
  CAF_CHECK(!next_version());
}

CAF_TEST_FIXTURE_SCOPE_END()
