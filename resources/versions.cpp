#include "resources/versions.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace troupe {

namespace {

constexpr std::int64_t record_format = 1;

constexpr std::array<std::pair<version_state, std::string_view>, 5> state_names{
    {{version_state::untried, "untried"},
     {version_state::pending, "pending"},
     {version_state::canary, "canary"},
     {version_state::loaded, "loaded"},
     {version_state::failed, "failed"}}};

} // namespace

std::string canary_pace::text() const {
  return "step=" + std::to_string(step) + ",interval=" + format_duration(interval) +
         ",threshold=" + std::to_string(tolerated_percent);
}

std::optional<canary_pace> canary_pace::from_text(std::string_view text) {
  canary_pace pace;
  for (const auto part : split(text, ',')) {
    const auto key = trim(part.substr(0, part.find('=')));
    const auto value = trim(part.substr(part.find('=') + 1));
    if (key == "step")
      pace.step = parse_integer<std::uint32_t>(value).value_or(0);
    else if (key == "interval")
      pace.interval = parse_duration(value).value_or(0s);
    else if (key == "threshold")
      pace.tolerated_percent = parse_integer<std::uint32_t>(value).value_or(101);
    else if (!key.empty())
      return std::nullopt;
  }
  if (pace.step == 0 || pace.step > 100 || pace.interval < 1s || pace.tolerated_percent > 100)
    return std::nullopt;
  return pace;
}

release_record release_record::from_text(std::string_view text) {
  const auto fields = json_or_null(text);
  release_record record{.content = text_at(fields, {"content"}),
                        .revision = text_at(fields, {"revision"}),
                        .message = text_at(fields, {"message"}),
                        .weight = static_cast<std::uint32_t>(
                            std::clamp<std::int64_t>(number_at(fields, {"weight"}), 0, 100)),
                        .rollback_of = text_at(fields, {"rollbackOf"}),
                        .is_published = value_at(fields, {"published"}) == true,
                        .is_wanted_back = value_at(fields, {"wantedBack"}) == true,
                        .has_no_runs = value_at(fields, {"noRuns"}) == true};
  for (const auto& [state, name] : state_names)
    if (text_at(fields, {"state"}) == name)
      record.state = state;
  if (const auto pace = text_at(fields, {"canary"}); !pace.empty())
    record.pace = canary_pace::from_text(pace);
  return record;
}

release_record release_record::in(const json::object& stored) {
  return from_text(text_at(stored, {"metadata", "annotations", annotation}));
}

void release_record::store_in(json::object& stored) const {
  json::object fields{{"format", record_format},
                      {"content", content},
                      {"state", std::ranges::find(state_names, state, [](auto& one) {
                                  return one.first;
                                })->second}};
  const auto set = [&](const char* key, const json::value& value) {
    if (value != "" && value != false && value != 0)
      fields[key] = value;
  };
  set("revision", json::string{revision});
  set("message", json::string{valid_utf8(message)});
  set("canary", json::string{pace ? pace->text() : ""});
  set("weight", weight);
  set("rollbackOf", json::string{rollback_of});
  set("published", is_published);
  set("wantedBack", is_wanted_back);
  set("noRuns", has_no_runs);
  object_at(stored, {"metadata", "annotations"})[annotation] = json::serialize(fields);
}

std::string function_of_version(std::string_view name) {
  const auto mark = name.rfind("-v");
  if (mark == std::string_view::npos || !parse_integer<std::uint32_t>(name.substr(mark + 2)))
    return {};
  return std::string{name.substr(0, mark)};
}

std::pair<std::string, std::string> split_qualified(std::string_view name) {
  const auto colon = name.find(':');
  return {std::string{name.substr(0, colon)},
          std::string{colon == std::string_view::npos ? "" : name.substr(colon + 1)}};
}

std::pair<kind, object_key> place_of(const function_version& version) {
  if (version.spec.carrier.empty())
    return {kind::version, version.meta.key};
  return {kind::package, {version.meta.key.ns, version.spec.carrier}};
}

json::object carrier_of(json::object version) {
  auto& spec = object_at(version, {"spec"});
  auto& metadata = object_at(version, {"metadata"});
  // Fission's CRD wants a name, though a container has no environment.
  const auto environment = text_at(spec, {"snapshot", "environment", "name"});
  json::object contents{{"environment",
                         {{"name", environment.empty() ? "none" : environment},
                          {"namespace", text_at(metadata, {"namespace"})}}}};
  if (spec.contains("code"))
    contents["deployment"] = spec.at("code");
  spec.erase("code");
  object_at(metadata, {"annotations"})[carried_version_annotation] = json::serialize(spec);
  // A package's name is at most 63 characters, and the function's alone may be as long.
  const auto name = text_at(metadata, {"name"});
  metadata["name"] = name.substr(0, 52) + '-' + sha256{}.add(name).hex().substr(0, 6) + "-pkg";
  return {{"apiVersion", info_of(kind::package).api_version},
          {"kind", info_of(kind::package).name},
          {"metadata", metadata},
          {"spec", std::move(contents)}};
}

json::object as_version(json::object stored) {
  const auto carried = text_at(stored, {"metadata", "annotations", carried_version_annotation});
  if (carried.empty())
    return stored;
  auto spec = members_at(json_or_null(carried), {});
  if (const auto& code = value_at(stored, {"spec", "deployment"}); !code.is_null())
    spec["code"] = code;
  object_at(stored, {"metadata"})["name"] =
      version_name(text_at(spec, {"functionName"}), number_at(spec, {"sequence"}));
  stored["spec"] = std::move(spec);
  return stored;
}

std::shared_ptr<function_version> version_carried_by(const package& carrier, capabilities can) {
  const auto& meta = carrier.meta;
  const auto carried = meta.annotations.find(carried_version_annotation);
  if (carried == meta.annotations.end())
    return nullptr;
  const auto spec = json_or_null(carried->second);
  json::object metadata{
      {"name", version_name(text_at(spec, {"functionName"}), number_at(spec, {"sequence"}))},
      {"namespace", meta.key.ns},
      {"uid", meta.uid}};
  for (const auto& [key, value] : meta.labels)
    object_at(metadata, {"labels"})[key] = value;
  for (const auto& [key, value] : meta.annotations)
    object_at(metadata, {"annotations"})[key] = value;
  auto version = std::static_pointer_cast<function_version>(parse_resource(
      kind::version, json::serialize(json::object{{"metadata", metadata}, {"spec", spec}}), can));
  version->spec.code = carrier.spec.deployment;
  version->spec.carrier = meta.key.name;
  return version;
}

} // namespace troupe
