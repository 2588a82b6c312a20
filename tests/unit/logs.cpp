#define CAF_SUITE logs

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/unit/samples.hpp"
#include "workers/log_format.hpp"
#include "workers/log_store.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using workers::log_table;

namespace {

struct fixture {
  scratch_path folder{fs::temp_directory_path() / ("troupe-" + random_hex(8))};
  fs::path file = folder.get() / "logs.db";

  fixture() { fs::create_directory(folder.get()); }
};

void add(log_table& logs, const std::string& uid, const std::vector<std::string>& texts) {
  workers::lines_by_uid batch;
  for (const auto& text : texts)
    batch[uid].push_back({wall_now(), "worker", text});
  logs.add(batch);
  while (logs.trim()) {
  }
}

std::string texts_of(const log_lines& page) {
  std::vector<std::string> texts;
  texts.reserve(page.lines.size());
  for (const auto& line : page.lines)
    texts.push_back(line.text);
  return join(texts, "|");
}

} // namespace

CAF_TEST_FIXTURE_SCOPE(log_tests, fixture)

CAF_TEST(a_line_names_its_call_and_its_level) {
  const auto read = [](std::string_view line) {
    const auto [text, id, level] = workers::parse_log_line(line);
    return join(
        {std::string{text}, id, std::string{line_level_names.at(static_cast<std::size_t>(level))}},
        "|");
  };
  CAF_CHECK_EQUAL(read("requestId=a b c"), "b c|a|");
  CAF_CHECK_EQUAL(read("requestId=a "), "|a|");
  CAF_CHECK_EQUAL(read("requestId=a"), "requestId=a||");
  CAF_CHECK_EQUAL(read("requestId= a"), "requestId= a||");
  CAF_CHECK_EQUAL(read(R"({"requestId":"a","level":50})"),
                  R"({"requestId":"a","level":50}|a|error)");
  CAF_CHECK_EQUAL(read(R"({"levelname":"WARNING"})"), R"({"levelname":"WARNING"}||warn)");
  CAF_CHECK_EQUAL(read(R"({"requestId":7,"level":{}})"), R"({"requestId":7,"level":{}}||)");
  CAF_CHECK_EQUAL(read("{'level': 'error'}"), "{'level': 'error'}||");
}

CAF_TEST(a_noisy_log_keeps_to_the_limit_and_spares_a_quiet_one) {
  constexpr std::uint64_t limit = 1U << 20U;
  {
    log_table logs{file, {limit}};
    add(logs, "quiet", {"the last error"});
    for (int batch = 0; batch < 40; ++batch)
      add(logs, "noisy", std::vector(1000, std::to_string(batch) + std::string(100, '.')));
    CAF_CHECK_EQUAL(texts_of(logs.read({"quiet"})), "the last error");
    CAF_CHECK(texts_of(logs.read({.function_uid = "noisy", .tail = 1})).starts_with("39."));
    CAF_CHECK(logs.read({"noisy"}).lines.size() > 4000);
  }
  CAF_CHECK(fs::file_size(file) < limit * 11 / 10);
}

CAF_TEST(lines_beyond_their_age_and_forgotten_logs_leave_the_file) {
  {
    log_table logs{file, {}};
    add(logs, "old", {"old"});
    add(logs, "deleted", {"deleted"});
    logs.forget("deleted");
    CAF_CHECK(logs.read({"deleted"}).lines.empty());
    CAF_CHECK_EQUAL(texts_of(logs.read({"old"})), "old");
  }
  log_table later{file, {.max_age = -1h}};
  CAF_CHECK(later.read({"old"}).lines.empty());
  while (later.trim()) {
  }
  CAF_CHECK_EQUAL((database{file, ""}.read_number("SELECT count(*) FROM lines")), 0U);
}

CAF_TEST(a_search_goes_on_from_page_to_page_in_both_directions) {
  log_table logs{{}, {}};
  add(logs, "f", {"first needle"});
  add(logs, "f", std::vector(1200, std::string(10'000, '.')));
  add(logs, "f", {"last needle"});
  read_log query{.function_uid = "f", .pattern = "ne+dle"};
  auto page = logs.read(query);
  CAF_CHECK(page.has_more && texts_of(page) == "first needle");
  query.after = page.reached;
  page = logs.read(query);
  CAF_CHECK(!page.has_more && texts_of(page) == "last needle");

  query = {.function_uid = "f", .tail = 2, .pattern = "needle"};
  page = logs.read(query);
  CAF_CHECK(page.has_more && texts_of(page) == "last needle");
  query.before = page.reached;
  CAF_CHECK_EQUAL(texts_of(logs.read(query)), "first needle");
}

CAF_TEST(a_damaged_file_is_begun_anew) {
  replace_file(file, std::string(8192, 'x'));
  log_table logs{file, {}};
  add(logs, "f", {"again"});
  CAF_CHECK_EQUAL(texts_of(logs.read({"f"})), "again");
}

CAF_TEST(lines_that_could_not_be_stored_are_counted_in_their_log) {
  workers::log_store logs{folder.get() / "later/logs.db", {}};
  logs.append("f", "worker", "lost");
  logs.append("f", "worker", "lost");
  CAF_CHECK(logs.read({"f"}).lines.empty());
  fs::create_directory(folder.get() / "later");
  logs.append("f", "worker", "kept");
  const auto text = texts_of(logs.read({"f"}));
  CAF_CHECK(text.starts_with("troupe: 2 lines were dropped") && text.ends_with("|kept"));
}

CAF_TEST_FIXTURE_SCOPE_END()
