#include "actors/canary/analysis.hpp"

#include <algorithm>
#include <array>

namespace troupe::actors {

namespace {

constexpr std::string_view rollback_annotation = "troupe/rolled-back";

std::string text_of(const call_counts& counts, const std::string& function) {
  return std::to_string(counts.failures) + " of " + std::to_string(counts.calls) + " calls to " +
         function + " failed";
}

/// The verdict, and the weight that the new function has afterwards.
std::pair<verdict, std::int64_t> next_step(const canary_spec& spec, std::int64_t weight,
                                           std::int64_t total, const observations& found) {
  using enum verdict::state;
  const auto at = [&](std::int64_t reached, const std::string& because) {
    const auto text = spec.new_function + " has weight " + std::to_string(reached) + " of " +
                      std::to_string(total) + because;
    return std::pair{verdict{reached == total ? succeeded : in_progress, text, reached != weight},
                     reached};
  };
  if (found.is_first || weight == total)
    return at(weight, "");
  const auto& growth = found.growth;
  if (weight > 0 && growth.calls > 0 &&
      growth.failures * 100 / growth.calls > spec.tolerated_percent)
    return {{failed,
             "rolled back at weight " + std::to_string(weight) + ": " +
                 text_of(growth, spec.new_function) + ", which is over " +
                 std::to_string(spec.tolerated_percent) + '%',
             true},
            0};
  if (weight > 0 && !found.silent_node.empty())
    return at(weight, "; waiting for the counts of " + found.silent_node);
  if (weight > 0 && growth.calls <= 0)
    return at(weight, "; waiting for calls");
  return at(std::min(weight + spec.step, total),
            weight > 0 ? "; " + text_of(growth, spec.new_function) : "");
}

std::string run_of(const canary& config) {
  return config.meta.uid + '/' + std::to_string(config.meta.generation) + ": ";
}

/// A rollback is marked in the write that makes it, so that a successor does not start over.
void mark_rollback(const canary& config, const verdict& result, json::object& subject) {
  if (result.is == verdict::state::failed)
    object_at(subject, {"metadata", "annotations"})[rollback_annotation] =
        run_of(config) + result.message;
}

std::optional<verdict> marked_rollback(const canary& config, const json::object& subject) {
  const auto mark = text_at(subject, {"metadata", "annotations", rollback_annotation});
  if (!mark.starts_with(run_of(config)))
    return std::nullopt;
  return verdict{verdict::state::failed, mark.substr(run_of(config).size())};
}

} // namespace

call_counts growth_of(const counts_by_node& now, const counts_by_node& before) {
  call_counts sum;
  for (const auto& [node, counts] : now) {
    const auto old = before.find(node);
    const auto base =
        old != before.end() && old->second.counter == counts.counter ? old->second : call_counts{};
    sum.calls += counts.calls - base.calls;
    sum.failures += counts.failures - base.failures;
  }
  // An answer can begin in one interval, and break off in the next.
  sum.calls = std::max(sum.calls, sum.failures);
  return sum;
}

verdict judge(const canary& config, json::object& trigger, const observations& found) {
  using enum verdict::state;
  const auto& spec = config.spec;
  if (const auto earlier = marked_rollback(config, trigger))
    return *earlier;

  const auto& weights = members_at(trigger, {"spec", "functionref", "functionweights"});
  if (text_at(trigger, {"spec", "functionref", "type"}) != "function-weights" ||
      !weights.contains(spec.new_function) || !weights.contains(spec.old_function))
    return {aborted, "the trigger '" + spec.trigger + "' must have a weight for both " +
                         spec.new_function + " and " + spec.old_function};
  const auto weight = number_at(weights, {spec.new_function});
  const auto total = weight + number_at(weights, {spec.old_function});
  if (total == 0)
    return {aborted,
            "neither " + spec.new_function + " nor " + spec.old_function + " has any weight"};
  const auto [result, next] = next_step(spec, weight, total, found);
  auto& changed = object_at(trigger, {"spec", "functionref", "functionweights"});
  changed[spec.new_function] = next;
  changed[spec.old_function] = total - next;
  mark_rollback(config, result, trigger);
  return result;
}

verdict judge_alias(const canary& config, json::object& alias, const observations& found) {
  using enum verdict::state;
  const auto& spec = config.spec;
  if (const auto earlier = marked_rollback(config, alias))
    return *earlier;
  const auto subject = "the alias '" + text_at(alias, {"metadata", "name"}) + "'";
  const auto primary = text_at(alias, {"spec", "version"});
  if (primary == spec.new_function && !found.is_first)
    return {succeeded, subject + " is at " + primary};
  if (primary != spec.old_function)
    return {aborted, subject + " must name the version " + spec.old_function};
  if (members_at(alias, {"metadata", "annotations"}).contains("fission-uid"))
    return {aborted, subject + " belongs to specs, whose next apply would move it back"};
  for (const auto& condition : items_at(alias, {"status", "conditions"}))
    if (text_at(condition, {"type"}) == "Resolved" && text_at(condition, {"status"}) == "False")
      return {aborted, subject + ": " + text_at(condition, {"message"})};

  const auto weight = text_at(alias, {"spec", "secondaryVersion"}) == spec.new_function &&
                              value_at(alias, {"spec", "weight"}).is_number()
                          ? 100 - number_at(alias, {"spec", "weight"})
                          : 0;
  // The first step never completes the move, so that the new version is judged at least once.
  auto paced = spec;
  paced.step = weight == 0 ? std::min(spec.step, 99U) : spec.step;
  auto [result, next] = next_step(paced, weight, 100, found);
  auto& changed = object_at(alias, {"spec"});
  changed["weight"] = 100 - next;
  changed["secondaryVersion"] = spec.new_function;
  if (result.is_final()) {
    changed.erase("weight");
    changed.erase("secondaryVersion");
    changed["version"] = result.is == succeeded ? spec.new_function : spec.old_function;
    result.has_changes = true;
  }
  mark_rollback(config, result, alias);
  return result;
}

verdict judge_version(const canary& config, json::object& version, const observations& found) {
  using enum verdict::state;
  const auto before = release_record::in(version);
  if (before.state != version_state::canary)
    return {aborted, "it is no longer a canary"};
  auto [result, next] = next_step(config.spec, before.weight, 100, found);
  auto record = before;
  record.weight = result.is_final() ? 0 : static_cast<std::uint32_t>(next);
  record.message = result.is == succeeded ? "" : result.message;
  if (result.is_final())
    record.state = result.is == succeeded ? version_state::loaded : version_state::failed;
  record.store_in(version);
  result.has_changes = record != before;
  return result;
}

canary canary_of(const function_version& version) {
  const auto pace = version.spec.record.pace.value_or(canary_pace{});
  return {{version.meta, {}},
          {"", version.meta.key.name, "", std::min(pace.step, 99U), pace.interval,
           pace.tolerated_percent}};
}

status_report report_on(const canary& config, const verdict& latest) {
  using enum condition::truth;
  // In the order of `verdict::state`.
  constexpr std::array reasons{"InProgress", "TriggerNotFound", "Succeeded", "Failed", "Aborted"};
  constexpr std::array statuses{"pending", "pending", "succeeded", "failed", "aborted"};
  const auto index = static_cast<std::size_t>(latest.is);
  auto report = troupe::report_on(kind::canary, config);
  report.canary_status = statuses.at(index);
  report.conditions.push_back({"Progressing", latest.is == verdict::state::in_progress ? yes : no,
                               reasons.at(index), latest.message});
  report.conditions.push_back({"Ready", latest.is == verdict::state::succeeded ? yes : no,
                               reasons.at(index), latest.message});
  return report;
}

} // namespace troupe::actors
