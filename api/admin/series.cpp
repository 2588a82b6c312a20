#include "api/admin/series.hpp"

#include "dispatch/traffic_meter.hpp"

#include <cmath>

namespace troupe::api {

namespace {

template <class Figure>
json::array series(const json::value& spans, const time_axis& axis, Figure of) {
  json::array figures;
  for (std::int64_t i = 0; i < axis.points; ++i)
    figures.emplace_back(of(value_at(spans, {std::to_string(axis.start + i * axis.step)})));
  return figures;
}

auto count_of(std::string_view name) {
  return [name](const json::value& span) { return number_at(span, {name}); };
}

std::int64_t calls_in(const json::value& span) {
  std::int64_t calls = 0;
  for (const auto& member : members_at(span, {"calls"}))
    calls += number_at(member.value(), {});
  return calls;
}

auto percentile(std::int64_t percent) {
  return [percent](const json::value& span) -> json::value {
    const auto calls = calls_in(span);
    std::int64_t seen = 0;
    for (std::size_t i = 0; calls > 0 && i < dispatch::latency_classes; ++i) {
      seen += number_at(span, {"calls", std::to_string(i)});
      if (seen * 100 >= calls * percent)
        return in_milliseconds(dispatch::middle_of_latency_class(i));
    }
    return nullptr;
  };
}

} // namespace

json::object series_of_node(const json::value& spans, const time_axis& axis) {
  return {{"calls", series(spans, axis, calls_in)},
          {"errors", series(spans, axis, count_of("errors"))},
          {"coldStarts", series(spans, axis, count_of("coldStarts"))},
          {"p50Ms", series(spans, axis, percentile(50))},
          {"p99Ms", series(spans, axis, percentile(99))}};
}

json::object series_of_function(const json::value& spans, const time_axis& axis) {
  const auto mean_latency = [](const json::value& span) {
    return span.is_null() ? json::value{} : json::value(mean_of(span, "totalMs"));
  };
  return {{"calls", series(spans, axis, count_of("calls"))},
          {"errors", series(spans, axis, count_of("errors"))},
          {"meanMs", series(spans, axis, mean_latency)}};
}

double mean_of(const json::value& span, std::string_view total) {
  const auto calls = real_at(span, {"calls"});
  return calls == 0 ? 0 : std::round(real_at(span, {total}) / calls * 1000) / 1000;
}

json::array newest_first(const json::array& entries, std::size_t limit) {
  std::multimap<std::string, const json::value*> by_time;
  for (const auto& one : entries)
    by_time.emplace(text_at(one, {"time"}), &one);
  json::array newest;
  for (auto next = by_time.rbegin(); next != by_time.rend() && newest.size() < limit; ++next)
    newest.push_back(*next->second);
  return newest;
}

} // namespace troupe::api
