#include "base/digest.hpp"
#include "base/url.hpp"
#include "resources/archive_url.hpp"
#include "resources/builds.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>

namespace troupe::specs {

namespace {

struct archive {
  std::string literal;
  std::string url;
  std::string checksum;
  bool is_oci = false;

  [[nodiscard]] int forms() const {
    return static_cast<int>(!literal.empty()) + static_cast<int>(!url.empty()) +
           static_cast<int>(is_oci);
  }
};

archive read_archive(const field& json) {
  (void)json["type"].one_of({"literal", "url", "oci"});
  archive result{json["literal"].bytes(), json["url"].text(), json["checksum"]["sum"].text(),
                 json["oci"].has_content()};
  if (result.forms() > 1)
    json.invalid("may have only one of literal, url and oci");
  if (result.literal.size() > max_literal_bytes)
    json["literal"].invalid("may hold at most " + std::to_string(max_literal_bytes) +
                            " bytes; upload larger code to /v1/archive");

  std::transform(result.checksum.begin(), result.checksum.end(), result.checksum.begin(), to_lower);
  const auto algorithm = json["checksum"]["type"];
  if (algorithm.one_of({"sha256"}).empty() && !result.checksum.empty())
    algorithm.invalid("must be sha256 when a sum is given");
  if (!result.checksum.empty() && !is_sha256_hex(result.checksum))
    json["checksum"]["sum"].invalid("must be 64 hexadecimal digits");
  return result;
}

std::optional<code_source> locate_code(archive given, const field& json) {
  if (given.is_oci) {
    json["oci"].unsupported("OCI packages are not supported");
    return std::nullopt;
  }
  if (!given.literal.empty())
    return code_source{sha256{}.add(given.literal).hex(), std::move(given.literal)};
  if (auto id = archive_id_in(given.url)) {
    if (!given.checksum.empty() && given.checksum != *id)
      json["checksum"]["sum"].invalid("does not match the stored archive, whose SHA-256 is " + *id);
    return code_source{std::move(*id)};
  }
  if (given.url.starts_with("archive://"))
    json["url"].invalid("names an upload, which only 'troupe spec apply' resolves");
  else if (!is_web_url(given.url) || std::any_of(given.url.begin(), given.url.end(), is_control))
    json["url"].invalid("must be an http or https URL");
  const auto has_checksum = !given.checksum.empty();
  return code_source{has_checksum ? given.checksum : sha256{}.add_parts({"url", given.url}).hex(),
                     std::nullopt, given.url, has_checksum};
}

void read_status(const field& status, build_spec& build) {
  for (const auto phase : {build_phase::pending, build_phase::running, build_phase::succeeded,
                           build_phase::failed, build_phase::none})
    if (status["buildstatus"].text() == name_of(phase))
      build.status.phase = phase;
  build.is_requested = build.status.phase == build_phase::pending;
  for (const auto& condition : status["conditions"].items()) {
    const auto type = condition["type"].text();
    const auto reason = condition["reason"].text();
    if (type == build_record::condition_type && reason == build_record::version)
      build.status.record = build_record::from_text(condition["message"].text());
    if (type == "BuildSucceeded") {
      build.status.message = condition["message"].text();
      build.observed_generation = condition["observedGeneration"].number().value_or(0);
      build.is_requested &= reason != "BuildPending";
    }
  }
}

build_spec read_build(const field& object, code_source source, const object_meta& owner) {
  build_spec build;
  build.source = std::move(source);
  build.environment = read_reference(object["spec"]["environment"], owner);
  build.command = trim(object["spec"]["buildcmd"].text());
  build.content = sha256{}
                      .add_parts({build.source.digest, build.command, build.environment})
                      .hex()
                      .substr(0, 32);
  if (const auto limit = object["metadata"]["annotations"][build_timeout_annotation];
      limit.present()) {
    build.timeout = parse_duration(limit.text());
    if (build.timeout.value_or(0s) == 0s)
      limit.invalid("must be a duration above zero, such as 90s or 1h");
  }
  read_status(object["status"], build);
  return build;
}

} // namespace

std::optional<code_source> read_code(const field& json) {
  auto given = read_archive(json);
  return given.forms() > 0 ? locate_code(std::move(given), json) : std::nullopt;
}

package_spec read_package(const spec_input& from) {
  const auto& [object, owner, can] = from;
  const auto spec = object["spec"];
  read_reference(spec["environment"].required(), owner);
  (void)spec["buildcmd"].text();

  package_spec result;
  const auto deployment = read_archive(spec["deployment"]);
  result.has_deployment = deployment.forms() > 0;
  if (result.has_deployment)
    result.deployment = locate_code(deployment, spec["deployment"]);

  auto source = read_archive(spec["source"]);
  if (source.is_oci)
    spec["source"]["oci"].invalid("is allowed only in the deployment");
  if (source.is_oci || source.forms() == 0)
    return result;

  auto build = read_build(object, locate_code(std::move(source), spec["source"]).value(), owner);
  if (result.deployment && result.deployment->is_stored())
    build.built_from = query_parameter(deployment.url, built_from_parameter);
  // A tool that replaces the whole spec drops the deployment, which must not stop the function.
  if (const auto& record = build.status.record;
      !result.has_deployment && record && record->is_built && is_sha256_hex(record->code)) {
    result.deployment = code_source{record->code};
    build.built_from = record->content;
  }
  result.build = std::make_shared<const build_spec>(std::move(build));
  return result;
}

} // namespace troupe::specs
