#include "cli/dumps/legacy.hpp"

#include "base/text.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/rollout.hpp"
#include "resources/resources.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

namespace troupe::cli {

namespace {

void modernize_environment(json::object& spec, const std::string& subject) {
  if (number_at(spec, {"version"}) == 0)
    spec["version"] = 1;
  const auto drop = [&](json::object& holder, const char* key, const json::value& usual) {
    if (const auto& value = value_at(holder, {key});
        !value.is_null() && value != "" && value != 0 && value != usual)
      report_loss(subject + ": " + key);
    holder.erase(key);
  };
  drop(spec, "documentationurl", "");
  auto& runtime = object_at(spec, {"runtime"});
  drop(runtime, "loadendpointport", 8888);
  drop(runtime, "functionendpointport", 8888);
  drop(runtime, "loadendpointpath", "/specialize");
}

void modernize_package(json::object& spec, snapshot& result) {
  for (const auto* part : {"source", "deployment"})
    if (const auto content = base64_decode(text_at(spec, {part, "literal"}));
        content && content->size() > max_literal_bytes)
      spec[part] = result.add_code(*content);
}

void modernize_cron(json::object& spec) {
  const auto cron = text_at(spec, {"cron"});
  std::istringstream fields{cron};
  if (!trim(cron).starts_with('@') &&
      std::distance(std::istream_iterator<std::string>{fields}, {}) == 5)
    spec["cron"] = std::string{trim(cron)} + " *";
}

} // namespace

void add_modernized(kind what, const json::object& object, cron_dialect dialect, snapshot& result) {
  auto modern = as_authored(what, object);
  place_in("default", placement::if_unset, what, modern);
  auto& spec = object_at(modern, {"spec"});
  if (what == kind::environment)
    modernize_environment(spec, "environment '" + name_of(object) + "'");
  if (what == kind::package)
    modernize_package(spec, result);
  if (what == kind::function &&
      text_at(spec, {"InvokeStrategy", "ExecutionStrategy", "ExecutorType"}).empty()) {
    object_at(spec, {"InvokeStrategy"})["StrategyType"] = "execution";
    object_at(spec, {"InvokeStrategy", "ExecutionStrategy"})["ExecutorType"] = "poolmgr";
  }
  if (what == kind::http_trigger && items_at(spec, {"methods"}).empty()) {
    auto method = text_at(spec, {"method"});
    std::transform(method.begin(), method.end(), method.begin(), to_upper);
    spec["methods"] = json::array{method.empty() ? "GET" : method};
    spec.erase("method");
  }
  if (what == kind::time_trigger && dialect == cron_dialect::seconds_first)
    modernize_cron(spec);
  result.objects.emplace_back(what, std::move(modern));
}

bool read_legacy_file(const json::value& content, snapshot& result) {
  json::object arrays;
  for (const auto& member : members_at(content, {})) {
    std::string key{member.key()};
    std::transform(key.begin(), key.end(), key.begin(), to_lower);
    arrays[key] = member.value();
  }
  auto is_known = false;
  auto has_specs = false;
  for (const auto& one : legacy_collections) {
    is_known |= arrays.contains(one.array);
    for (const auto& object : items_at(arrays, {one.array}))
      has_specs |= members_at(object, {}).contains("spec");
  }
  if (is_known && !has_specs)
    add_v1_state(arrays, result);
  for (const auto& one : legacy_collections)
    for (const auto& object : items_at(arrays, {one.array}))
      if (has_specs)
        add_modernized(one.what, members_at(object, {}), cron_dialect::seconds_first, result);
  return is_known;
}

} // namespace troupe::cli
