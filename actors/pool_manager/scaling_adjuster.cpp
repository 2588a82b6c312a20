#include "actors/pool_manager/scaling_adjuster.hpp"

namespace troupe::actors {

scaling_adjuster::functions
scaling_adjuster::replace(adjust_scaling next,
                          const std::map<object_key, function_ptr>& scheduled) {
  adjustment_ = std::move(next);
  functions all;
  for (const auto& [key, value] : scheduled)
    all.push_back({key, originals_.contains(key) ? originals_.at(key) : value});
  all = apply(std::move(all));
  std::erase_if(all, [&](const auto& one) { return one.value == scheduled.at(one.key); });
  return all;
}

scaling_adjuster::functions scaling_adjuster::apply(functions news) {
  for (auto& [key, value] : news) {
    originals_.erase(key);
    if (!value || !adjustment_.change)
      continue;
    auto scaling = value->scaling();
    adjustment_.change(*value, scaling);
    const auto has_candidate = value->history && value->history->candidate;
    if (scaling == value->scaling() && !has_candidate)
      continue;
    originals_[key] = value;
    auto source = *value->source;
    source.spec.scaling = scaling;
    auto adjusted = *value;
    adjusted.source = std::make_shared<const function>(std::move(source));
    if (has_candidate) {
      auto history = *value->history;
      history.candidate.reset();
      adjusted.history = std::make_shared<const release>(std::move(history));
    }
    value = std::make_shared<const resolved_function>(std::move(adjusted));
  }
  return news;
}

} // namespace troupe::actors
