#include "actors/canary/judgement.hpp"

#include <algorithm>
#include <array>

namespace troupe::actors {

namespace {

constexpr std::string_view rollback_annotation = "troupe/rolled-back";

std::string text_of(const call_counts& counts, const std::string& function) {
  return std::to_string(counts.failures) + " of " + std::to_string(counts.calls) + " calls to " +
         function + " failed";
}

} // namespace

call_counts growth_of(const counts_by_node& now, const counts_by_node& before) {
  call_counts sum;
  for (const auto& [node, counts] : now) {
    const auto old = before.find(node);
    const auto base =
        old != before.end() && old->second.tally == counts.tally ? old->second : call_counts{};
    sum.calls += counts.calls - base.calls;
    sum.failures += counts.failures - base.failures;
  }
  // An answer can begin in one interval, and break off in the next.
  sum.calls = std::max(sum.calls, sum.failures);
  return sum;
}

verdict judge(const canary& config, json::object& trigger, const findings& found) {
  using enum verdict::state;
  const auto& spec = config.spec;
  const auto run = config.meta.uid + '/' + std::to_string(config.meta.generation) + ": ";
  if (const auto mark = text_at(trigger, {"metadata", "annotations", rollback_annotation});
      mark.starts_with(run))
    return {failed, mark.substr(run.size())};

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
  const auto at = [&](std::int64_t reached, const std::string& because) {
    const auto text = spec.new_function + " has weight " + std::to_string(reached) + " of " +
                      std::to_string(total) + because;
    return verdict{reached == total ? succeeded : in_progress, text, reached != weight};
  };
  const auto give = [&](std::int64_t to_new) {
    auto& changed = object_at(trigger, {"spec", "functionref", "functionweights"});
    changed[spec.new_function] = to_new;
    changed[spec.old_function] = total - to_new;
  };

  if (found.is_first || weight == total)
    return at(weight, "");
  const auto& growth = found.growth;
  if (weight > 0 && growth.calls > 0 &&
      growth.failures * 100 / growth.calls > spec.tolerated_percent) {
    const auto why = "rolled back at weight " + std::to_string(weight) + ": " +
                     text_of(growth, spec.new_function) + ", which is over " +
                     std::to_string(spec.tolerated_percent) + '%';
    give(0);
    object_at(trigger, {"metadata", "annotations"})[rollback_annotation] = run + why;
    return {failed, why, true};
  }
  if (weight > 0 && !found.silent_node.empty())
    return at(weight, "; waiting for the counts of " + found.silent_node);
  if (weight > 0 && growth.calls <= 0)
    return at(weight, "; waiting for calls");
  const auto next = std::min(weight + spec.step, total);
  give(next);
  return at(next, weight > 0 ? "; " + text_of(growth, spec.new_function) : "");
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
