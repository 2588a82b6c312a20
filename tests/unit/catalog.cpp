#define CAF_SUITE catalog

#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

struct fixture {
  actors::catalog known{"key"};
  std::string revision;

  fixture() {
    known.put(kind::environment, environment_object());
    known.put(kind::package, package_object());
    known.put(kind::secret, secret("one", 1));
    known.put(kind::function, function_object("f", R"("secrets": [{"name": "s"}])"));
    revision = changed()->revision;
  }

  static stored_object secret(const std::string& value, store_version version) {
    return {{"default", "s"},
            version,
            R"({"metadata": {"name": "s", "resourceVersion": ")" + std::to_string(version) +
                R"("}, "stringData": {"k": ")" + value + R"("}})"};
  }

  function_ptr changed() { return known.take_changes().functions.at(0).value; }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(catalog_tests, fixture)

// Workers outlive an upgrade only if the next release computes the same revision.
CAF_TEST(the_revision_is_stable_across_releases) {
  CAF_CHECK_EQUAL(revision, "bcb127aa92c9efc815f5");
}

CAF_TEST(code_and_secrets_change_the_revision_and_the_pool_size_does_not) {
  known.put(kind::environment, environment_object(R"("poolsize": 9)", 2));
  CAF_CHECK_EQUAL(changed()->revision, revision);
  known.put(kind::secret, secret("two", 2));
  CAF_CHECK_NOT_EQUAL(changed()->revision, revision);
  known.put(kind::secret, secret("one", 3));
  CAF_CHECK_EQUAL(changed()->revision, revision);
  known.put(kind::package, package_object("new", 2));
  CAF_CHECK_NOT_EQUAL(changed()->revision, revision);
}

CAF_TEST(a_missing_dependency_is_named_until_it_returns) {
  known.erase(kind::secret, {"default", "s"});
  CAF_CHECK_EQUAL(changed()->blocked.value_or(obstacle{}).message, "Secret 's' does not exist");
  known.put(kind::secret, secret("one", 2));
  CAF_CHECK_EQUAL(changed()->revision, revision);
}

CAF_TEST(a_fresh_list_finds_deletions_and_repeats_nothing) {
  known.begin_listing(kind::package);
  known.put(kind::package, package_object());
  known.end_listing(kind::package);
  CAF_CHECK(known.take_changes().empty());
  known.begin_listing(kind::function);
  known.end_listing(kind::function);
  CAF_CHECK(changed() == nullptr);
}

CAF_TEST(variables_go_to_a_pooled_worker_unless_they_are_read_at_its_start) {
  const auto with = [&](const std::string& name, store_version version) {
    known.put(
        kind::function,
        function_object(
            "f",
            R"json("env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
                                    {"value": "$(KEY) $$(KEY) $(NONE)", "name": ")json" +
                name + "\"}]",
            version));
    return changed();
  };
  const auto pooled = with("GREETING", 2);
  CAF_CHECK(pooled->variables.at("GREETING") == "one $(KEY) $(NONE)");
  CAF_CHECK(!pooled->env->spec.owner);

  const auto own = with("NODE_OPTIONS", 3);
  CAF_CHECK(own->variables.empty() && own->env->spec.runtime.variables.at("KEY") == "one");
  CAF_CHECK(own->env->spec.owner && own->env->spec.pool_size == 0);

  known.put(kind::secret, secret("two", 2));
  CAF_CHECK(pool_id_of(*changed()->env) != pool_id_of(*own->env));
}

CAF_TEST_FIXTURE_SCOPE_END()

CAF_TEST(a_fresh_list_of_one_namespace_leaves_the_others_alone) {
  actors::catalog known{"key"};
  known.put(kind::package, package_object());
  known.begin_listing(kind::package, "other");
  known.end_listing(kind::package, "other");
  CAF_CHECK(known.contains(kind::package, {"default", "pkg"}));
}

CAF_TEST(an_update_that_overtakes_its_secret_is_noticed_but_a_deletion_is_not) {
  actors::catalog known{"key"};
  known.put(kind::environment, environment_object());
  known.put(kind::package, package_object());
  known.put(kind::function, function_object("f"));
  (void)known.take_changes();
  known.put(kind::function, function_object("f", R"("secrets": [{"name": "s"}])", 2));
  CAF_CHECK(known.has_update_ahead_of_its_parts());
  known.put(kind::secret, object("s", ""));
  CAF_CHECK(!known.has_update_ahead_of_its_parts());
  (void)known.take_changes();
  known.erase(kind::secret, {"default", "s"});
  CAF_CHECK(!known.has_update_ahead_of_its_parts());
}

CAF_TEST(an_optional_secret_is_awaited_only_by_the_update_that_first_names_it) {
  const std::string optional = R"("envFrom": [{"secretRef": {"name": "s", "optional": true}}])";
  actors::catalog known{"key"};
  known.put(kind::environment, environment_object());
  known.put(kind::package, package_object());
  known.put(kind::function, function_object("f"));
  (void)known.take_changes();
  known.put(kind::function, function_object("f", optional, 2));
  CAF_CHECK(known.has_update_ahead_of_its_parts());
  (void)known.take_changes();
  known.put(kind::function, function_object("f", optional, 3));
  CAF_CHECK(!known.has_update_ahead_of_its_parts());
  (void)known.take_changes();
  known.put(kind::function,
            function_object("f", R"("envFrom": [{"secretRef": {"name": "s"}}])", 4));
  CAF_CHECK(known.has_update_ahead_of_its_parts());
}
