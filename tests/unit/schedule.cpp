#define CAF_SUITE schedule

#include "resources/schedule.hpp"

#include "base/text.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

/// The next slots in the schedule's zone, each from its month to its minute or second.
std::string slots(const std::string& text, const std::string& from, int count,
                  std::size_t length = 11) {
  const schedule parsed{text, "UTC"};
  auto time = parse_timestamp(from).value_or(wall_time{});
  std::vector<std::string> found;
  while (std::ssize(found) < count)
    found.push_back(parsed.format(time = parsed.next_after(time)).substr(5, length));
  return join(found, " ");
}

std::string slots_with_offsets(const std::string& text, const std::string& from, int count) {
  return slots(text, from, count, std::string::npos);
}

std::string refusal_of(const std::string& text) {
  return thrown_by([&] { (void)schedule{text, "UTC"}; }).message;
}

const std::string tuesday = "2030-01-01T00:00:00Z";

} // namespace

CAF_TEST(fields_take_lists_ranges_steps_and_names) {
  CAF_CHECK_EQUAL(slots("30 2 * * *", tuesday, 2), "01-01T02:30 01-02T02:30");
  CAF_CHECK_EQUAL(slots("5,10-20/10 0 ? * ?", tuesday, 3), "01-01T00:05 01-01T00:10 01-01T00:20");
  CAF_CHECK_EQUAL(slots("50/5 * * * *", tuesday, 3), "01-01T00:50 01-01T00:55 01-01T01:50");
  CAF_CHECK_EQUAL(slots("0 0 * FEB-mar Sun", tuesday, 2), "02-03T00:00 02-10T00:00");
  CAF_CHECK_EQUAL(slots("*/20 * * * * *", tuesday, 2, 14), "01-01T00:00:20 01-01T00:00:40");
  CAF_CHECK_EQUAL(slots(" 30\t2  * * *\r\n", tuesday, 1), "01-01T02:30");
}

CAF_TEST(either_day_field_may_match_unless_one_is_a_star) {
  CAF_CHECK_EQUAL(slots("0 0 3 * sat", tuesday, 3), "01-03T00:00 01-05T00:00 01-12T00:00");
  CAF_CHECK_EQUAL(slots("0 0 * * sat", tuesday, 1), "01-05T00:00");
  CAF_CHECK_EQUAL(slots("0 0 */10 * sat", tuesday, 3), "01-05T00:00 01-11T00:00 01-12T00:00");
}

CAF_TEST(a_leap_day_is_found_across_a_century) {
  const schedule leap{"0 0 29 2 *", "UTC"};
  const auto next = leap.next_after(parse_timestamp("2096-03-01T00:00:00Z").value_or(wall_time{}));
  CAF_CHECK_EQUAL(precise_timestamp(next), "2104-02-29T00:00:00.000Z");
}

CAF_TEST(descriptors_stand_for_fields) {
  CAF_CHECK_EQUAL(slots("@hourly", tuesday, 1), "01-01T01:00");
  CAF_CHECK_EQUAL(slots("@daily", tuesday, 1), slots("@midnight", tuesday, 1));
  CAF_CHECK_EQUAL(slots("@weekly", tuesday, 1), "01-06T00:00");
  CAF_CHECK_EQUAL(slots("@monthly", tuesday, 1), "02-01T00:00");
  CAF_CHECK_EQUAL(slots("@yearly", "2030-06-01T00:00:00Z", 1), "01-01T00:00");
  CAF_CHECK_EQUAL(slots("@every 1h30m", "2030-01-01T00:07:00Z", 2), "01-01T01:37 01-01T03:07");
  CAF_CHECK_EQUAL(slots("@every 10ms", tuesday, 1, 14), "01-01T00:00:01");
  CAF_CHECK_EQUAL(slots("@every 2.9s", tuesday, 1, 14), "01-01T00:00:02");
}

CAF_TEST(slots_of_a_skipped_hour_run_once_at_its_end) {
  CAF_CHECK_EQUAL(
      slots_with_offsets("CRON_TZ=Europe/Paris 15,45 2 * * *", "2030-03-30T12:00:00Z", 2),
      "03-31T03:00:00+02:00 04-01T02:15:00+02:00");
  // Havana has no midnight on that day.
  CAF_CHECK_EQUAL(slots_with_offsets("TZ=America/Havana @daily", "2030-03-09T12:00:00Z", 2),
                  "03-10T01:00:00-04:00 03-11T00:00:00-04:00");
}

CAF_TEST(a_slot_of_a_repeated_hour_runs_the_first_time) {
  const std::string text = "CRON_TZ=Europe/Paris 30 2 * * *";
  CAF_CHECK_EQUAL(slots_with_offsets(text, "2030-10-26T12:00:00Z", 2),
                  "10-27T02:30:00+02:00 10-28T02:30:00+01:00");
  CAF_CHECK_EQUAL(slots_with_offsets(text, "2030-10-27T01:10:00Z", 1), "10-28T02:30:00+01:00");
}

CAF_TEST(a_schedule_of_every_hour_follows_the_time_that_passes) {
  const std::string text = "CRON_TZ=Europe/Paris 30 * * * *";
  CAF_CHECK_EQUAL(slots_with_offsets(text, "2030-03-31T00:00:00Z", 2),
                  "03-31T01:30:00+01:00 03-31T03:30:00+02:00");
  CAF_CHECK_EQUAL(slots_with_offsets(text, "2030-10-27T00:00:00Z", 3),
                  "10-27T02:30:00+02:00 10-27T02:30:00+01:00 10-27T03:30:00+01:00");
}

CAF_TEST(a_refusal_names_its_cause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "has 0 fields"},
           {"* * * * * * *", "has 7 fields"},
           {"0 30 * * *", "the hour '30' must be from 0 to 23"},
           {"* * * * 7", "the day of week '7' must be from 0 to 6, or sun to sat"},
           {"* * L * *", "the day of month 'L'"},
           {"9-5 * * * *", "runs backwards"},
           {"*/0 * * * *", "needs a step above 0"},
           {"1-2-3 * * * *", "is not *, N or A-B"},
           {"1,,2 * * * *", "the minute ''"},
           {"0 0 30 2 *", "would never fire"},
           {"@reboot", "'@reboot' is not @yearly"},
           {"@every 1d", "needs a duration"},
           {"CRON_TZ=Mars/Olympus @daily", "'Mars/Olympus' is not a known time zone"},
           {"TZ=../../etc/passwd @daily", "is not a known time zone"},
           {std::string(2000, '1'), "at most 1024 bytes"}})
    CAF_CHECK_EQUAL(contains(refusal_of(text), cause) ? cause : refusal_of(text), cause);
}
