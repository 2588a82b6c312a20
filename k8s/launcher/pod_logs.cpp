#include "k8s/launcher/pod_logs.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "k8s/client/collection.hpp"

#include "workers/log_format.hpp"
#include <spdlog/spdlog.h>

namespace troupe::k8s {

namespace {

constexpr duration pull_limit = 3s;
/// Bounds the requests that following a log causes.
constexpr duration min_pull_interval = 250ms;
constexpr std::size_t max_lines_per_pull = 5000;
constexpr std::size_t max_pull_bytes = 8U << 20U;

} // namespace

void pod_logs::track(const pod_view& pod, const std::string& function_uid) {
  const std::scoped_lock lock{mutex_};
  // Each try to adopt a pod comes here, and a new source would read its log from the start.
  auto& known = sources_[pod.key.name];
  if (!known || known->pod.uid != pod.uid)
    known = std::make_shared<source>(pod, function_uid);
}

void pod_logs::untrack(const worker_id& worker) {
  const std::scoped_lock lock{mutex_};
  sources_.erase(worker);
}

void pod_logs::collect(const api_client& api, const pod_view& pod) {
  std::shared_ptr<source> from;
  {
    const std::scoped_lock lock{mutex_};
    if (const auto found = sources_.find(pod.key.name); found != sources_.end())
      from = found->second;
  }
  if (!from)
    return;
  const auto is_restarted = !pod.container.empty() && pod.container != from->pod.container;
  for (const auto& line : pull(api, *from, is_restarted))
    buffer.append(from->function_uid, line.worker, line.text, line.time);
}

log_lines pod_logs::read(const api_client& api, const read_log& request) {
  std::vector<std::shared_ptr<source>> chosen;
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& [worker, one] : sources_)
      if (one->function_uid == request.function_uid)
        chosen.push_back(one);
  }
  std::vector<workers::printed_line> lines;
  for (const auto& one : chosen) {
    auto more = pull(api, *one, false);
    std::move(more.begin(), more.end(), std::back_inserter(lines));
  }
  std::stable_sort(lines.begin(), lines.end(), [](auto& a, auto& b) { return a.time < b.time; });
  for (const auto& line : lines)
    buffer.append(request.function_uid, line.worker, line.text, line.time);
  return buffer.read(request);
}

std::vector<workers::printed_line> pod_logs::pull(const api_client& api, source& from,
                                                  bool is_restarted) {
  const std::scoped_lock lock{from.mutex};
  if (!api.pause(from.last_pull + min_pull_interval - steady_clock::now()))
    return {};
  from.last_pull = steady_clock::now();
  auto target = collection{"/api/v1", "pods"}.path_of(from.pod.key) +
                "/log?timestamps=true&container=" + percent_encode(from.pod.runtime_name) +
                "&tailLines=" + std::to_string(max_lines_per_pull) +
                "&limitBytes=" + std::to_string(max_pull_bytes) +
                (is_restarted ? "&previous=true" : "");
  if (!from.last_time.empty())
    target += "&sinceTime=" + percent_encode(from.last_time);
  std::string text;
  try {
    text = api.open({.target = target}, from.last_pull + pull_limit).read_body(max_response_bytes);
  } catch (const error& problem) {
    spdlog::debug("cannot read the log of pod {}: {}", from.pod.key.text(), problem.what());
  }

  // Each line starts with a time of fixed width. `sinceTime` goes by whole seconds, so some repeat.
  const auto known_until = from.last_time;
  std::vector<workers::printed_line> lines;
  for (auto line : split(text, '\n')) {
    const auto time = line.substr(0, line.find(' '));
    if (time.size() == line.size() || !parse_integer<unsigned>(time.substr(0, 4)) ||
        time <= known_until)
      continue;
    from.last_time = std::max(from.last_time, std::string{time});
    line = line.substr(time.size() + 1);
    // Fission's builder logs its own steps as JSON, including all of its variables.
    if (!from.pod.build.empty() && line.starts_with(R"({"level":)") &&
        line.find(R"("caller":)") != std::string_view::npos)
      continue;
    const auto printed = parse_timestamp(std::string{time}).value_or(wall_now());
    workers::line_splitter{[&](std::string_view piece) {
      lines.push_back({printed, from.pod.key.name, std::string{piece}});
    }}.add(std::string{line} + '\n');
  }
  return lines;
}

} // namespace troupe::k8s
