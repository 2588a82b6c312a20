#include "actors/pool_manager/reports.hpp"

#include "messages/health.hpp"
#include "resources/builds.hpp"

namespace troupe::actors {

namespace {

using truth = condition::truth;

condition package_readiness(const package& code, const char* type) {
  if (const auto* blocker = code.blocker())
    return {type, truth::no, reason_for(*blocker), blocker->text()};
  if (!code.spec.deployment)
    return {type, truth::no, "BuildFailed", "the package holds no code"};
  return {type, truth::yes, "NoBuildRequired", ""};
}

condition readiness_for_function(const package& code) {
  constexpr const char* type = "PackageReady";
  if (const auto& build = code.spec.build; build && code.blocker() == nullptr) {
    if (build->status.phase == build_phase::failed)
      return {type, truth::no, "PackageBuildFailed", build->status.message};
    if (!is_build_over(code))
      return {type, truth::unknown, "PackageBuildPending", "the package is being built"};
  }
  if (const auto own = package_readiness(code, type); own.status == truth::no)
    return {type, truth::no, "PackageBuildFailed", own.message};
  return {type, truth::yes, "PackageReady", ""};
}

} // namespace

status_report status_of(const package& code) {
  auto report = report_on(kind::package, code);
  report.conditions.push_back(package_readiness(code, "BuildSucceeded"));
  report.conditions.push_back(package_readiness(code, "Ready"));
  if (const auto& build = code.spec.build; build && build->status.record)
    report.conditions.push_back({std::string{build_record::condition_type}, truth::yes,
                                 std::string{build_record::version}, build->status.record->text()});
  report.build_status = code.spec.has_deployment ? "none" : "failed";
  return report;
}

status_report status_of(const environment& env, const std::optional<failure>& trouble) {
  auto report = report_on(kind::environment, env);
  if (const auto* blocker = env.blocker())
    report.conditions.push_back({"Ready", truth::no, reason_for(*blocker), blocker->text()});
  else if (trouble)
    report.conditions.push_back({"Ready", truth::no, "StartFailed", trouble->message});
  else
    report.conditions.push_back({"Ready", truth::yes, "Available", ""});
  return report;
}

status_report status_of(const resolved_function& function, const std::optional<failure>& trouble) {
  // These conditions speak of the stored function, which may not be the one that serves.
  const auto& declared = function.history ? *function.history->declared : *function.source;
  const auto& code = function.history ? function.history->code : function.code;
  auto report = report_on(kind::function, declared);
  auto& conditions = report.conditions;
  if (code)
    conditions.push_back(readiness_for_function(*code));
  else if (declared.spec.runs_on != executor::container)
    conditions.push_back({"PackageReady", truth::no, "PackageNotFound",
                          "Package '" + declared.spec.package + "' does not exist"});
  auto health = health_of(function, {trouble.value_or(failure{}).message});
  conditions.push_back(std::move(health.ready));
  conditions.push_back(std::move(health.released));
  if (declared.spec.tool && function.history)
    conditions.push_back(tool_exposure(*function.history));
  return report;
}

bool has_only_begun_a_build(const resolved_function* before, const resolved_function& now) {
  return before != nullptr && before->source == now.source && before->revision == now.revision &&
         before->code && now.code && before->code != now.code && !is_build_over(*now.code);
}

} // namespace troupe::actors
