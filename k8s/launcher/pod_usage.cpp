#include "k8s/launcher/pod_usage.hpp"

#include "base/url.hpp"
#include "resources/quantity.hpp"

#include <algorithm>

namespace troupe::k8s {

namespace {

/// A view of the function waits for the answer.
constexpr duration answer_limit = 1s;

double amount_of(const json::value& container, std::string_view resource) {
  constexpr double most = 1e15;
  auto text = text_at(container, {"usage", resource});
  // No spec has use for the prefixes nano and micro, in which this API gives CPU.
  if (text.ends_with('n') || text.ends_with('u'))
    text.replace(text.size() - 1, 1, text.back() == 'n' ? "e-9" : "e-6");
  return std::min(parse_quantity(text).value_or(0), most);
}

} // namespace

workers_measured usage_in(const json::value& list) {
  workers_measured result;
  for (const auto& pod : items_at(list, {"items"})) {
    for (const auto& container : items_at(pod, {"containers"})) {
      if (text_at(container, {"name"}) == sidecar_container)
        continue;
      auto& usage = result.workers[text_at(pod, {"metadata", "name"})];
      usage.memory_bytes += static_cast<std::uint64_t>(amount_of(container, "memory"));
      usage.cpu_percent += 100 * amount_of(container, "cpu");
    }
  }
  return result;
}

workers_measured measure_pods(const api_client& api, const std::string& ns,
                              const std::string& function_uid) {
  auto response =
      api.open({.target = "/apis/metrics.k8s.io/v1beta1/namespaces/" + ns +
                          "/pods?labelSelector=" + percent_encode("functionUid=" + function_uid)},
               steady_clock::now() + answer_limit);
  return usage_in(parse_json(response.read_body(max_response_bytes)));
}

} // namespace troupe::k8s
