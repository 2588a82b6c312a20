#include "resources/conditions.hpp"

#include "base/json.hpp"
#include "base/text.hpp"

namespace troupe {

namespace {

const char* text_of(condition::truth status) {
  if (status == condition::truth::unknown)
    return "Unknown";
  return status == condition::truth::yes ? "True" : "False";
}

json::object to_json(const condition& fresh, std::int64_t generation, const json::array& before) {
  auto since = timestamp_now();
  for (const auto& old : before)
    if (text_at(old, {"type"}) == fresh.type && text_at(old, {"status"}) == text_of(fresh.status))
      since = text_at(old, {"lastTransitionTime"});
  return {{"type", fresh.type},
          {"status", text_of(fresh.status)},
          {"reason", fresh.reason},
          {"message", valid_utf8(fresh.message)},
          {"observedGeneration", generation},
          {"lastTransitionTime", since}};
}

} // namespace

status_report report_on(kind what, const resource_base& object) {
  status_report report{what, object.meta.key, object.meta.uid, object.meta.generation, {}, {}};
  std::vector<std::string> lacking;
  for (const auto& found : object.findings)
    if (found.level != finding::severity::invalid)
      lacking.push_back(found.text());
  if (!lacking.empty())
    report.conditions.push_back(
        {"Supported", condition::truth::no, "UnsupportedField", join(lacking, "; ")});
  return report;
}

void apply_report(const status_report& report, json::object& status) {
  const auto before = items_at(status, {"conditions"});
  json::array conditions;
  for (const auto& old : before)
    if ((text_at(old, {"type"}) == ingress_condition) != report.is_on_ingress)
      conditions.push_back(old);
  // The conditions of the status's owner come before the ingress condition, whoever wrote last.
  auto* place = report.is_on_ingress ? conditions.end() : conditions.begin();
  for (const auto& fresh : report.conditions)
    place = conditions.insert(place, to_json(fresh, report.generation, before)) + 1;

  if (report.what == kind::package) {
    if (before != conditions)
      status["lastUpdateTimestamp"] = timestamp_now();
    // `succeeded` stays: it marks a build by Fission, which needs it if it takes the cluster back.
    if (text_at(status, {"buildstatus"}) != "succeeded" || report.build_status != "none")
      status["buildstatus"] = report.build_status;
  } else if (!report.is_on_ingress) {
    status["observedGeneration"] = report.generation;
  }
  if (!report.canary_status.empty())
    status["status"] = report.canary_status;
  status["conditions"] = std::move(conditions);
}

const char* reason_for(const finding& blocker) {
  return blocker.level == finding::severity::invalid ? "InvalidSpec" : "Unsupported";
}

} // namespace troupe
