#include "actors/builder/package_writes.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "resources/archive_url.hpp"

namespace troupe::actors {

namespace {

using truth = condition::truth;

std::pair<truth, const char*> verdict_of(build_phase phase) {
  switch (phase) {
  case build_phase::succeeded:
    return {truth::yes, "BuildSucceeded"};
  case build_phase::none:
    return {truth::yes, "NoBuildRequired"};
  case build_phase::failed:
    return {truth::no, "BuildFailed"};
  case build_phase::running:
    return {truth::unknown, "BuildRunning"};
  case build_phase::unset:
  case build_phase::pending:
    break;
  }
  return {truth::unknown, "BuildPending"};
}

/// Keeps the end of the log, which explains the outcome.
std::string shortened(std::string_view log) {
  constexpr std::string_view notice = "[earlier lines are left out]\n";
  const auto text = valid_utf8(log);
  if (text.size() <= max_stored_log_bytes)
    return std::string{text};
  auto tail = std::string_view{text}.substr(text.size() - max_stored_log_bytes + notice.size());
  tail.remove_prefix(tail.find('\n') + 1);
  return std::string{notice} + valid_utf8(tail);
}

} // namespace

write_object write_for(const build_step::write_status& step, const package& code,
                       const stored_object& stored) {
  const auto& [phase, message, record] = step.status;
  const auto [success, reason] = verdict_of(phase);
  auto report = report_on(kind::package, code);
  report.conditions.insert(
      report.conditions.end(),
      {{"BuildSucceeded", success, reason, message},
       {"Ready", success == truth::yes ? truth::yes : truth::no, reason, message},
       {std::string{build_record::condition_type}, truth::yes, std::string{build_record::version},
        record.value().text()}});

  auto object = parse_json(stored.json).as_object();
  auto& status = object_at(object, {"status"});
  apply_report(report, status);
  status["buildstatus"] = name_of(phase);
  if (step.log)
    status["buildlog"] = shortened(*step.log);
  return {write_object::action::replace_status, kind::package, stored.key, json::serialize(object)};
}

write_object write_for(const build_step::write_deployment& step, const package& /*code*/,
                       const stored_object& stored) {
  auto object = parse_json(stored.json).as_object();
  object_at(object,
            {"spec"})["deployment"] = {{"type", "url"},
                                       {"url", archive_url(step.archive, step.built_from)},
                                       {"checksum", {{"type", "sha256"}, {"sum", step.archive}}}};
  return {write_object::action::replace, kind::package, stored.key, json::serialize(object)};
}

} // namespace troupe::actors
