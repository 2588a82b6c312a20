#include "actors/pool_manager/survey.hpp"

#include "base/json.hpp"

namespace troupe::actors {

namespace {

const char* phase_of(const fleet& owner, const fleet::worker& worker) {
  if (worker.stage == fleet::worker::phase::stopping)
    return "stopping";
  if (owner.members().is_staged(worker))
    return "staged";
  if (!worker.shares.empty())
    return "leased";
  return worker.reported ? "unreported" : "spare";
}

/// Empty for a worker that is on its way out.
std::string version_of(const fleet& owner, const fleet::worker& worker) {
  auto runs = owner.function();
  if (runs && runs->history && owner.members().is_staged(worker))
    runs = runs->history->candidate;
  return runs && runs->version && runs->revision == worker.loaded.revision
             ? runs->version->meta.key.name
             : "";
}

json::object facts_of(const fleet& owner, const fleet::worker& worker) {
  json::array leases;
  for (const auto& lent : worker.shares)
    leases.push_back(json::object{{"router", lent.router}, {"slots", lent.slots}});
  return {{"name", worker.loaded.id},
          {"revision", worker.loaded.revision},
          {"version", version_of(owner, worker)},
          {"phase", phase_of(owner, worker)},
          {"leases", std::move(leases)}};
}

} // namespace

json::array describe_workers(const scheduler& machine) {
  json::array workers;
  for (const auto& [uid, one] : machine.fleets()) {
    const auto& function = one.function();
    for (const auto& worker : one.workers()) {
      auto& entry = workers.emplace_back(facts_of(one, worker)).get_object();
      entry["function"] = function ? function->meta().key.text() : "";
      entry["environment"] = function && function->env ? function->env->meta.key.text() : "";
    }
  }
  return workers;
}

fleet_survey survey(const survey_fleets& wanted, const scheduler& machine,
                    const start_stats& starts, const trouble_source& trouble_of,
                    const trouble_source& pool_trouble_of, time_point now) {
  const auto is_for_all = wanted.function_uid.empty();
  fleet_survey result{{}, starts.totals()};
  for (const auto& [uid, record] : starts.by_function()) {
    if (!is_for_all && uid != wanted.function_uid)
      continue;
    auto& entry = result.fleets[uid];
    entry.function = record.function;
    entry.starts = {record.starts.succeeded, record.starts.failed, record.starts.lifetimes,
                    is_for_all ? std::vector<cold_start>{} : record.starts.recent};
  }
  for (const auto& [uid, one] : machine.fleets()) {
    if (!one.function() || (!is_for_all && one.function()->owner_uid() != wanted.function_uid))
      continue;
    auto& entry = result.fleets[uid];
    entry.function = one.function()->key();
    entry.pinned_from = one.function()->pinned_from;
    entry.size = one.workers().size();
    entry.staying = one.members().staying();
    entry.trouble = trouble_of(*one.function()).value_or(failure{}).message;
    entry.lacks_room = one.starved_since() != never;
    entry.hindrance = entry.lacks_room
                          ? "it needs a worker, but all that --max-workers allows are taken"
                          : pool_trouble_of(*one.function()).value_or(failure{}).message;
    if (is_for_all)
      continue;
    for (const auto& worker : one.workers()) {
      auto& facts = entry.workers.emplace_back(facts_of(one, worker)).get_object();
      facts["address"] = worker.loaded.where.text();
      facts["ageSeconds"] = starts.age_of(worker.loaded.id, now) / 1s;
    }
  }
  return result;
}

} // namespace troupe::actors
