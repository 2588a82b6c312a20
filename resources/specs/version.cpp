#include "base/digest.hpp"
#include "resources/names.hpp"
#include "resources/specs/readers.hpp"

namespace troupe::specs {

namespace {

std::string read_version_of(const std::string& function, const field& json) {
  auto name = json.text();
  if (!name.empty() && function_of_version(name) != function)
    json.invalid("must be a version of " + function + ", such as " + version_name(function, 1));
  return name;
}

void read_alias_status(const field& status, std::int64_t generation, alias_spec& alias) {
  alias.resolved = status["resolvedVersion"].text();
  for (const auto& entry : status["history"].items())
    alias.history.push_back(entry["version"].text());
  for (const auto& condition : status["conditions"].items())
    if (condition["observedGeneration"].number() == generation)
      alias.reported += condition["reason"].text();
}

} // namespace

version_spec read_version(const spec_input& from) {
  const auto spec = from.object["spec"];
  const auto metadata = from.object["metadata"];
  version_spec result;
  result.function = spec["functionName"].required().label();
  result.function_uid = metadata["labels"][function_uid_label].text();
  result.is_restored = spec["functionUID"].text() != result.function_uid;
  result.sequence = spec["sequence"].required().number(1).value_or(0);
  if (const auto name = version_name(result.function, result.sequence); name != from.meta.key.name)
    metadata["name"].invalid("must be " + name);
  result.snapshot = read_function_spec(spec["snapshot"].required(), from.meta, from.can);
  result.code = read_code(spec["code"]);
  result.file_name = metadata["annotations"][source_name_annotation].text();
  result.package_digest = spec["packageDigest"].text();
  result.runtime_image = spec["envRuntimeImage"].text();
  result.record =
      release_record::from_text(metadata["annotations"][release_record::annotation].text());
  return result;
}

alias_spec read_alias(const spec_input& from) {
  const auto spec = from.object["spec"];
  alias_spec result;
  result.function = spec["functionName"].required().label();
  result.name = from.meta.key.name;
  if (result.name.starts_with(result.function + '.'))
    result.name.erase(0, result.function.size() + 1);
  if (!is_dns_label(result.name) || function_of_version(result.name) == result.function)
    from.object["metadata"]["name"].invalid("must be a name such as prod or " + result.function +
                                            ".prod, and not that of a version");
  result.version = read_version_of(result.function, spec["version"]);
  result.package_digest = spec["packageDigest"].text();
  if (result.version.empty() == result.package_digest.empty())
    spec.invalid("must have either a version or a packageDigest");
  if (const std::string_view digest = result.package_digest;
      !digest.empty() && !(digest.starts_with("sha256:") && is_sha256_hex(digest.substr(7))))
    spec["packageDigest"].invalid("must be 'sha256:' and 64 hexadecimal digits");
  result.secondary = read_version_of(result.function, spec["secondaryVersion"]);
  result.weight = static_cast<std::uint32_t>(spec["weight"].number(0, 100).value_or(100));
  if (spec["weight"].present() && result.secondary.empty())
    spec["weight"].invalid("needs a secondaryVersion");
  if (!result.secondary.empty() && result.secondary == result.version)
    spec["secondaryVersion"].invalid("must differ from version");
  read_alias_status(from.object["status"], from.meta.generation, result);
  return result;
}

std::string read_qualifier(const field& reference, const std::string& function) {
  const auto alias = reference["alias"].label();
  const auto version = read_version_of(function, reference["version"]);
  if (!alias.empty() && !version.empty())
    reference["version"].invalid("cannot be combined with an alias");
  return alias.empty() ? version : alias;
}

} // namespace troupe::specs
