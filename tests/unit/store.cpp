#define CAF_SUITE store

#include "local/store/object_store.hpp"
#include "messages/digest.hpp"
#include "messages/json.hpp"
#include "net/io/files.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using action = write_object::action;

namespace {

struct fixture {
  scratch_path folder{fs::temp_directory_path() / ("troupe-" + random_hex(8))};
  fs::path file = folder.get() / "store.db";
  std::optional<local::object_store> opened;

  fixture() { fs::create_directory(folder.get()); }

  local::object_store& store() { return opened ? *opened : opened.emplace(file); }

  stored_object write(action does, const std::string& json, const std::string& name = "f") {
    return store().write({does, kind::function, {"default", name}, json});
  }

  stored_object get() { return store().get({kind::function, {"default", "f"}}); }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(store_tests, fixture)

// Do not change this layout: files that users have look like this.
CAF_TEST(a_file_of_format_1_opens_whole) {
  local::database{file, ""}.script(R"(
    CREATE TABLE objects (kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
      version INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (kind, namespace, name));
    CREATE TABLE last_version (version INTEGER NOT NULL);
    INSERT INTO objects VALUES ('functions', 'default', 'f', 7, '{"spec":{"future":[1]}}');
    INSERT INTO last_version VALUES (9);
    PRAGMA user_version = 1;)");
  CAF_CHECK_EQUAL(get().json, R"({"spec":{"future":[1]}})");
  CAF_CHECK_EQUAL(write(action::create, "{}", "g").version, 10U);
}

CAF_TEST(a_newer_or_damaged_file_is_refused_and_left_alone) {
  local::database{file, ""}.script("PRAGMA user_version = 2");
  const auto before = read_file(file);
  CAF_CHECK(contains(thrown_by([&] { store(); }).message, "newer"));
  CAF_CHECK(read_file(file) == before);
  replace_file(file, std::string(4096, 'x'));
  CAF_CHECK(contains(thrown_by([&] { store(); }).message, "store.db is damaged"));
}

CAF_TEST(only_a_change_of_spec_moves_the_generation) {
  const auto generation = [](const stored_object& stored) {
    return number_at(parse_json(stored.json), {"metadata", "generation"});
  };
  const auto created = write(action::create, R"({"spec": {"a": 1}})");
  CAF_CHECK_EQUAL(write(action::replace, R"({"spec": {"a": 1}})").version, created.version);
  CAF_CHECK_EQUAL(generation(write(action::replace_status, R"({"status": {"b": 1}})")), 1);
  const auto changed = write(action::replace, R"({"spec": {"a": 2}, "status": {"b": 2}})");
  CAF_CHECK_EQUAL(generation(changed), 2);
  CAF_CHECK_EQUAL(number_at(parse_json(changed.json), {"status", "b"}), 1);
  CAF_CHECK(thrown_by([&] { write(action::replace, created.json); }).code == errc::conflict);
}

CAF_TEST(a_report_lands_once_and_never_on_a_namesake) {
  const auto created = write(action::create, "{}");
  status_report report{
      kind::function, created.key, "another uid", 1, {{"Ready", {}, "Why", ""}}, ""};
  store().write(write_statuses{{report}});
  CAF_CHECK_EQUAL(get().version, created.version);
  report.uid = text_at(parse_json(created.json), {"metadata", "uid"});
  store().write(write_statuses{{report, report}});
  CAF_CHECK_EQUAL(get().version, created.version + 1);
}

CAF_TEST(history_is_bounded_and_a_watcher_that_fell_behind_is_told) {
  const auto first = write(action::create, "{}").version;
  for (int i = 0; i < 5; ++i)
    write(action::replace,
          R"({"spec": ")" + std::string(1U << 20U, static_cast<char>('a' + i)) + "\"}");
  CAF_CHECK(thrown_by([&] { return store().events_after(kind::function, first); }).code ==
            errc::history_expired);
  CAF_CHECK_EQUAL(store().events_after(kind::function, first + 3).events.size(), 2U);
  CAF_CHECK(store().events_after(kind::package, first).events.empty());
}

CAF_TEST_FIXTURE_SCOPE_END()
