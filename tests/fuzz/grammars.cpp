// The small languages that objects' fields are written in.

#include "base/text.hpp"
#include "dispatch/route_table.hpp"
#include "resources/schedule.hpp"
#include "tests/fuzz/targets.hpp"

namespace troupe::fuzz {

/// A template, and a path on each further line.
void routes(std::string_view input) {
  const auto lines = split(input, '\n');
  for (const auto is_prefix : {false, true}) {
    const auto trigger = std::make_shared<http_trigger>();
    trigger->spec.path = path_template{lines.front(), is_prefix};
    trigger->spec.methods = 1;
    const auto added = std::make_shared<const dispatch::route>(dispatch::route{trigger, {}});
    dispatch::route_table table;
    table.add(added);
    auto emptied = table;
    emptied.remove(added);
    for (const auto line : lines) {
      request_path path;
      if (!line.starts_with('/') || !path.assign(line))
        continue;
      require(!emptied.match("", path, 1).path_known, "a removed route leaves nothing behind");
      if (table.match("", path, 1).found == nullptr)
        continue;
      std::vector<path_template::variable> variables;
      trigger->spec.path.capture(path, variables);
      require(variables.empty() != trigger->spec.path.has_variables(),
              "a match gives its variables");
      for (const auto& [name, value] : variables)
        require(!name.empty() && path.from(0).find(value) != std::string_view::npos,
                "a variable is a part of the path");
    }
  }
}

void cron(std::string_view input) {
  const schedule times{input, "America/New_York"};
  // Just before each change of the clock.
  for (const auto* start : {"2027-03-14T06:59:58Z", "2027-11-07T05:59:58Z"}) {
    auto last = parse_timestamp(start).value_or(wall_time{});
    for (int i = 0; i < 2; ++i) {
      const auto next = times.next_after(last);
      require(next > last, "a schedule moves on");
      require(times.next_after(times.just_before(next)) == next,
              "a slot follows what is just before it");
      require(!times.format(next).empty(), "a slot can be shown");
      last = next;
    }
  }
}

void durations(std::string_view input) {
  if (const auto length = parse_duration(input)) {
    const auto again = parse_duration(format_duration(*length));
    require(*length >= 0s && again && std::chrono::abs(*again - *length) < 1ms,
            "a duration reads back as it is written");
  }
  if (const auto time = parse_timestamp(std::string{input}))
    require(parse_timestamp(precise_timestamp(*time)) == time,
            "a time reads back as it is written");
  (void)age_of(std::string{input});
}

} // namespace troupe::fuzz
