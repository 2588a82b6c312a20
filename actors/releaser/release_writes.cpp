#include "actors/releaser/release_writes.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "resources/archive_url.hpp"
#include "resources/builds.hpp"
#include "resources/conditions.hpp"

namespace troupe::actors {

namespace {

/// On a function, as `VERSION@GENERATION`: that generation came from a rollback to that version.
constexpr std::string_view rollback_annotation = "troupe/rollback";
constexpr std::size_t max_message_bytes = 1000;
constexpr std::size_t max_alias_history = 10;

json::object draft(kind what, const object_key& key) {
  return {{"apiVersion", info_of(what).api_version},
          {"kind", info_of(what).name},
          {"metadata", {{"name", key.name}, {"namespace", key.ns}}}};
}

void copy_annotation(const json::object& from, json::object& to, std::string_view key) {
  if (const auto& value = value_at(from, {"metadata", "annotations", key}); !value.is_null())
    object_at(to, {"metadata", "annotations"})[key] = value;
}

bool is_as_seen(const json::object& stored, const object_meta& seen) {
  return text_at(stored, {"metadata", "uid"}) == seen.uid &&
         number_at(stored, {"metadata", "generation"}) == seen.generation;
}

std::string rollback_mark(const std::string& version, std::int64_t generation) {
  return version + '@' + std::to_string(generation);
}

/// Empty unless the function is as a rollback left it.
std::string rollback_target(const release& history, const json::object& function,
                            const std::string& package_digest) {
  const auto mark = text_at(function, {"metadata", "annotations", rollback_annotation});
  for (const auto& one : history.versions)
    if (mark == rollback_mark(one->meta.key.name, history.declared->meta.generation) &&
        one->spec.package_digest == package_digest)
      return one->meta.key.name;
  return {};
}

json::value archive_of(const package& code, const json::object& stored) {
  if (code.spec.has_deployment)
    return value_at(stored, {"spec", "deployment"});
  // Only the record of its last build names it.
  const auto& digest = code.spec.deployment.value().digest;
  return {{"type", "url"},
          {"url", archive_url(digest)},
          {"checksum", {{"type", "sha256"}, {"sum", digest}}}};
}

} // namespace

std::optional<json::object> new_version(const release& history, const json::object& function,
                                        const json::object& code) {
  const auto& meta = history.declared->meta;
  if (!is_as_seen(function, meta) || (history.code && !is_as_seen(code, history.code->meta)))
    return std::nullopt;
  const auto sequence = history.versions.empty() ? 1 : history.versions.back()->spec.sequence + 1;
  const auto digest = history.code ? "sha256:" + history.code->spec.deployment.value().digest : "";
  auto version = draft(kind::version, {meta.key.ns, version_name(meta.key.name, sequence)});
  object_at(version, {"metadata"})["labels"] = {{function_name_label, meta.key.name},
                                                {function_uid_label, meta.uid}};
  copy_annotation(function, version, enforcement_annotation);
  copy_annotation(code, version, source_name_annotation);

  auto record = history.to_store.value();
  record.rollback_of = rollback_target(history, function, digest);
  if (const auto pace = meta.annotations.find(canary_annotation);
      pace != meta.annotations.end() && record.state == version_state::pending &&
      record.rollback_of.empty())
    record.pace = canary_pace::from_text(pace->second);
  record.store_in(version);

  auto& spec = object_at(version, {"spec"});
  spec = {{"functionName", meta.key.name},
          {"functionUID", meta.uid},
          {"functionGeneration", meta.generation},
          {"sequence", sequence},
          {"snapshot", members_at(function, {"spec"})},
          {"packageDigest", digest},
          {"publishedAt", timestamp_now()}};
  object_at(spec, {"snapshot"}).erase("versioning");
  if (history.code)
    spec["code"] = archive_of(*history.code, code);
  if (history.env) {
    spec["envObservedGeneration"] = history.env->meta.generation;
    spec["envRuntimeImage"] = history.env->spec.runtime.image;
  }
  return version;
}

release_record after_load(release_record record, const load_observed& load) {
  using enum version_state;
  // A canary is judged by its calls, and once rolled back is not tried again by itself.
  if (load.is_trial && record.revision == load.function->revision && record.state != pending)
    return record;
  record.revision = load.function->revision;
  record.message =
      load.trouble ? valid_utf8(load.trouble->message.substr(0, max_message_bytes)) : "";
  if (load.trouble) {
    // A version that has served stays live: the cause lies outside it, and may pass.
    record.state = record.may_be_live() ? record.state : failed;
  } else if (load.is_trial && record.pace && !load.must_switch) {
    record.state = canary;
    record.weight = 0;
    record.message = load.function->version->meta.key.name + " has loaded";
  } else {
    record.state = loaded;
  }
  return record;
}

rollback_writes roll_back(const release& history, json::object function,
                          const json::object& version) {
  const auto& key = history.declared->meta.key;
  const auto name = text_at(version, {"metadata", "name"});
  const auto generation = number_at(function, {"metadata", "generation"});
  auto spec = members_at(version, {"spec", "snapshot"});
  if (const auto& policy = value_at(function, {"spec", "versioning"}); !policy.is_null())
    spec["versioning"] = policy;

  std::optional<json::object> code;
  if (const auto& archive = value_at(version, {"spec", "code"}); !archive.is_null()) {
    // A second attempt at the same rollback arrives at the same name.
    const auto mark = history.declared->meta.uid + rollback_mark(name, generation);
    const auto package = key.name.substr(0, 40) + '-' + sha256{}.add(mark).hex().substr(0, 12);
    code = draft(kind::package, {key.ns, package});
    object_at(*code, {"metadata", "annotations"})[made_for_annotation] = key.name;
    copy_annotation(version, *code, source_name_annotation);
    auto& contents = object_at(*code, {"spec"});
    contents = {
        {"environment", {{"name", text_at(spec, {"environment", "name"})}, {"namespace", key.ns}}},
        {"deployment", archive}};
    if (const auto build = history.code ? history.code->spec.build : nullptr;
        build && !build->command.empty())
      contents["buildcmd"] = build->command;
    object_at(spec, {"package"})["packageref"] = {{"name", package}, {"namespace", key.ns}};
  }
  function["spec"] = std::move(spec);
  auto& notes = object_at(function, {"metadata", "annotations"});
  notes[rollback_annotation] = rollback_mark(name, generation + 1);
  notes.erase(enforcement_annotation);
  copy_annotation(version, function, enforcement_annotation);
  return {std::move(code), std::move(function)};
}

void report_on(const resolved_alias& alias, const release& history, json::object& stored) {
  using enum condition::truth;
  auto& status = object_at(stored, {"status"});
  const auto before = text_at(status, {"resolvedVersion"});
  if (alias.primary && alias.primary->meta.key.name != before) {
    auto left = items_at(status, {"history"});
    for (const auto& one : history.versions)
      if (one->meta.key.name == before)
        left.emplace_back(json::object{{"version", before},
                                       {"packageDigest", one->spec.package_digest},
                                       {"switchedAt", timestamp_now()}});
    if (left.size() > max_alias_history)
      left.erase(left.begin(), left.end() - max_alias_history);
    status["history"] = std::move(left);
    status["resolvedVersion"] = alias.primary->meta.key.name;
  }
  const auto& meta = alias.source->meta;
  const auto drift = alias.has_drifted
                         ? "it was made for the image " + alias.primary->spec.runtime_image +
                               ", but runs in " + history.env->spec.runtime.image
                         : "";
  apply_report({kind::alias,
                meta.key,
                meta.uid,
                meta.generation,
                {{"Resolved", alias.unresolved ? no : yes, alias.reason(),
                  alias.unresolved ? alias.unresolved->message : ""},
                 {"EnvDrift", alias.has_drifted ? yes : no, alias.drift(), drift}},
                {}},
               status);
}

} // namespace troupe::actors
