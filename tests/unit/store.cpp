#define CAF_SUITE store

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "local/store/object_store.hpp"
#include "tests/unit/samples.hpp"

#include "base/text.hpp"
#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using action = write_object::action;

namespace {

struct fixture {
  scratch_path folder{fs::temp_directory_path() / ("troupe-" + random_hex(8))};
  fs::path file = folder.get() / "store.db";
  local::secrets_key key{"a key"};
  std::optional<local::object_store> opened;

  fixture() { fs::create_directory(folder.get()); }

  local::object_store& store() { return opened ? *opened : opened.emplace(file, key); }

  stored_object write(action does, const std::string& json, const std::string& name = "f") {
    return store().write({does, kind::function, {"default", name}, json});
  }

  stored_object get() { return store().get({kind::function, {"default", "f"}}); }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(store_tests, fixture)

// Do not change this layout: files that users have look like this.
CAF_TEST(a_file_of_format_1_opens_whole) {
  database{file, ""}.script(R"(
    CREATE TABLE objects (kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
      version INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (kind, namespace, name));
    CREATE TABLE last_version (version INTEGER NOT NULL);
    INSERT INTO objects VALUES ('functions', 'default', 'f', 7, '{"spec":{"future":[1]}}');
    INSERT INTO last_version VALUES (9);
    PRAGMA user_version = 1;)");
  CAF_CHECK_EQUAL(get().json, R"({"spec":{"future":[1]}})");
  CAF_CHECK_EQUAL(write(action::create, "{}", "g").version, 10U);
}

CAF_TEST(the_secrets_of_format_1_are_encrypted_and_leave_no_trace) {
  database{file, ""}.script(R"(
    PRAGMA journal_mode = WAL;
    PRAGMA secure_delete = OFF;
    CREATE TABLE objects (kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
      version INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (kind, namespace, name));
    CREATE TABLE last_version (version INTEGER NOT NULL);
    INSERT INTO objects VALUES ('secrets', 'default', 's', 7, '{"data":{"a":"aHVudGVyMg=="}}');
    INSERT INTO objects VALUES ('secrets', 'default', 'gone', 8, hex(zeroblob(9000)) || 'aHVudGVy');
    DELETE FROM objects WHERE name = 'gone';
    INSERT INTO last_version VALUES (9);
    PRAGMA user_version = 1;)");
  CAF_REQUIRE(contains(read_file(file), "aHVudGVy"));
  key = local::settle_secrets_key(file, {folder.get() / "own"}, false);
  for (const auto& entry : fs::directory_iterator{folder.get()})
    CAF_CHECK(!contains(read_file(entry.path()), "aHVudGVy"));
  CAF_CHECK_EQUAL(store().get({kind::secret, {"default", "s"}}).json,
                  R"({"data":{"a":"aHVudGVyMg=="}})");
}

CAF_TEST(secrets_move_to_a_chosen_key_and_no_other_opens_them) {
  const local::key_files keys{folder.get() / "own", folder.get() / "chosen"};
  key = local::settle_secrets_key(file, {keys.own}, false);
  const auto stored = store().write({action::create, kind::secret, {"default", "s"}, "{}"});
  opened.reset();
  replace_file(keys.chosen, random_hex(32));
  const auto refusal = [&](const local::key_files& tried, bool is_shared) {
    return thrown_by([&] { (void)local::settle_secrets_key(file, tried, is_shared); }).message;
  };
  CAF_CHECK(contains(refusal(keys, true), "a restart cannot change"));
  key = local::settle_secrets_key(file, keys, false);
  CAF_CHECK_EQUAL(store().get({kind::secret, {"default", "s"}}).json, stored.json);
  CAF_CHECK(contains(refusal({keys.own}, false), "put that key back"));
  CAF_CHECK(!fs::exists(keys.own));
}

CAF_TEST(a_sealed_secret_opens_only_unchanged_and_under_its_name) {
  auto sealed = key.seal("a/b", "content");
  CAF_CHECK(key.open("a/b", sealed) == "content");
  CAF_CHECK(sealed != key.seal("a/b", "content"));
  CAF_CHECK(!key.open("a/c", sealed));
  sealed[20] = sealed[20] == 'A' ? 'B' : 'A';
  CAF_CHECK(!key.open("a/b", sealed));
}

CAF_TEST(two_processes_follow_each_others_writes) {
  const auto first = write(action::create, "{}", "gone");
  local::object_store other{file, key};
  other.write({action::remove, kind::function, first.key, "{}"});
  other.write({action::create, kind::function, {"default", "theirs"}, "{}"});
  CAF_CHECK_EQUAL(write(action::create, "{}", "ours").version, first.version + 3);
  other.catch_up();
  for (const auto* one : {&store(), &other}) {
    std::vector<std::string> seen;
    for (const auto& [happened, object] : one->events_after(kind::function, first.version).events)
      seen.push_back((happened == object_event::type::deleted ? "-" : "+") + object.key.name);
    CAF_CHECK_EQUAL(join(seen, " "), "-gone +theirs +ours");
  }
}

CAF_TEST(a_newer_or_damaged_file_is_refused_and_left_alone) {
  database{file, ""}.script("PRAGMA user_version = 3");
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
