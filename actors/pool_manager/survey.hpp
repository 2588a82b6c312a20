#pragma once

#include "actors/pool_manager/scheduler.hpp"
#include "actors/pool_manager/start_stats.hpp"

#include <functional>

// How the pool manager shows its workers to operators.
namespace troupe::actors {

[[nodiscard]] boost::json::array describe_workers(const scheduler& machine);

using trouble_source = std::function<std::optional<failure>(const resolved_function&)>;

[[nodiscard]] fleet_survey survey(const survey_fleets& wanted, const scheduler& machine,
                                  const start_stats& starts, const trouble_source& trouble_of,
                                  const trouble_source& pool_trouble_of, time_point now);

} // namespace troupe::actors
