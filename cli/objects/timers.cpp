#include "cli/objects/timers.hpp"

#include "base/text.hpp"
#include "cli/output.hpp"
#include "resources/schedule.hpp"

namespace troupe::cli {

namespace {

constexpr int times_shown = 3;

/// AWS begins six fields with the minute, and has `?` in one of its two day fields.
bool looks_like_aws(std::string_view cron) {
  auto fields = split(cron, ' ');
  std::erase_if(fields, [](auto one) { return one.empty() || one.find("TZ=") != one.npos; });
  return fields.size() == 6 && (fields[2] == "?" || fields[4] == "?");
}

} // namespace

std::string default_zone(const client& node) {
  try {
    if (node.specs() == nullptr)
      return text_at(node.fetch({.target = "/_version"}), {"ServerTime", "Timezone"});
  } catch (const error&) {
    // Objects can be written while no node runs.
  }
  return local_zone();
}

void say_next_times(const client& node, const json::object& timer) {
  static const auto zone = default_zone(node);
  const auto cron = text_at(timer, {"spec", "cron"});
  const schedule ticks{cron, zone};
  std::vector<std::string> times;
  for (auto time = wall_now(); times.size() < times_shown;) {
    time = ticks.next_after(time);
    times.push_back(ticks.format(time));
  }
  say("timer '" + name_of(timer) + "' fires at " + join(times, ", ") + " and so on");
  if (looks_like_aws(cron))
    warn("'" + cron + "' looks like a schedule for AWS, but here the first of six fields is the " +
         "second; to begin with the minute, write '" +
         std::string{trim(cron.substr(0, cron.find_last_of(' ', cron.find_last_not_of(' '))))} +
         "'");
}

} // namespace troupe::cli
