#include "base/terminal.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/full_screen.hpp"

#include <fmt/format.h>

#include <fmt/core.h>
#include <thread>

namespace troupe::cli {

namespace {

using lines = std::vector<std::string>;

constexpr std::int64_t lines_above_functions = 4;

/// Longer than a node waits for a silent node. No key press is read meanwhile.
constexpr duration answer_limit = 6s;

lines summary_of(const json::value& overview) {
  const auto count = [&](json_path path, const char* noun) {
    return counted(number_at(overview, path), noun);
  };
  const auto last_second = [&](const char* name) {
    const auto& seconds = items_at(overview, {"history", name});
    return seconds.empty() ? 0 : real_at(seconds.back(), {});
  };
  auto functions = count({"functions", "total"}, "function");
  for (const auto& state : members_at(overview, {"functions"}))
    if (state.key() != "total" && state.value() != 0)
      functions += fmt::format(", {} {}", number_at(state.value(), {}), std::string{state.key()});
  lines summary{fmt::format("{}; {} on {}", functions, count({"workers"}, "worker"),
                            count({"nodes"}, "node")),
                fmt::format("{} calls/s, {} errors/s, p50 {}, p99 {}; {} in flight, {} waiting",
                            last_second("calls"), last_second("errors"),
                            rounded_time(last_second("p50Ms")), rounded_time(last_second("p99Ms")),
                            number_at(overview, {"inFlight"}), number_at(overview, {"waiting"})),
                ""};
  if (const auto& gaps = items_at(overview, {"gaps"}); !gaps.empty())
    summary.back() = "Without " + text_at(gaps.front(), {"node"}) + ": " +
                     terminal_safe(text_at(gaps.front(), {"error"}));
  return summary;
}

columns function_columns() {
  return {{"FUNCTION",
           [](const json::value& row) {
             return text_at(row, {"namespace"}) + '/' + text_at(row, {"name"});
           }},
          field_column("STATE", "state"),
          field_column("CALLS/MIN", "recent.calls"),
          field_column("ERRORS/MIN", "recent.errors"),
          time_column("MEAN", "recent.meanMs"),
          time_column("MAX", "recent.maxMs"),
          field_column("BUSY", "inFlight"),
          field_column("WAITING", "waiting"),
          field_column("WORKERS", "workers"),
          field_column("WHY", "message")};
}

class monitor {
public:
  explicit monitor(const arguments& args)
      : interval_{args.length_of_time("interval")}, limit_{args.number("limit")},
        query_{"&sort=" + args.choice("sort", {"attention", "name", "calls", "errors", "latency"}) +
               "&namespace=" + percent_encode(args.text("namespace"))},
        node_{args} {
    if (interval_ < 100ms || interval_ > 1h)
      refuse("--interval must be between 100ms and 1h");
  }

  void print(std::int64_t frames) const {
    say(join(frame(limit_), "\n"));
    while (--frames > 0) {
      std::this_thread::sleep_for(interval_);
      say('\n' + join(frame(limit_), "\n"));
    }
  }

  void show_live() const {
    // Fetched before entering full screen, so that a wrong target gives a plain error.
    auto shown = frame(fitting());
    for (const full_screen screen;;) {
      full_screen::draw(shown);
      if (screen.is_dismissed(interval_))
        return;
      try {
        shown = frame(fitting());
      } catch (const error& problem) {
        shown = {"Troupe cannot be reached; trying again. q quits.", problem.what()};
      }
    }
  }

private:
  [[nodiscard]] std::int64_t fitting() const {
    const auto room = std::max<std::int64_t>(
        static_cast<std::int64_t>(full_screen::rows()) - lines_above_functions, 1);
    return limit_ == 0 ? room : std::min(room, limit_);
  }

  [[nodiscard]] lines frame(std::int64_t limit) const {
    auto all = summary_of(node_.fetch({.target = "/admin/overview?seconds=1"}, answer_limit));
    const auto view = node_.fetch(
        {.target = "/admin/functions?limit=" + std::to_string(limit) + query_}, answer_limit);
    const auto table = lines_of_table(items_at(view, {"functions"}), function_columns());
    all.insert(all.end(), table.begin(), table.end());
    return all;
  }

  duration interval_;
  std::int64_t limit_;
  std::string query_;
  client node_;
};

void show_top(const arguments& args) {
  const auto frames = args.has("count") ? args.number("count", 1) : 1;
  const monitor functions{args};
  if (full_screen::is_possible() && !args.has("count"))
    functions.show_live();
  else
    functions.print(frames);
}

} // namespace

command top_command() {
  return {"top",
          "Show functions live, those in trouble first; q quits",
          {{"interval", takes::text, "The time between frames", "1s"},
           {"count", takes::number, "Print this many frames, and end"},
           {"sort", takes::text, "attention, name, calls, errors or latency", "attention"},
           {"limit", takes::number, "At most this many functions; 0 is all", "100"}},
          show_top};
}

} // namespace troupe::cli
