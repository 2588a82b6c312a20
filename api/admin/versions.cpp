// A function's versions, its release under way, and rollbacks.
#include "api/admin/backlogs.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "api/other_nodes.hpp"
#include "base/text.hpp"
#include "dispatch/route_table.hpp"
#include "messages/health.hpp"
#include "resources/builds.hpp"

#include <ranges>

namespace troupe::api {

namespace {

/// A client that is told `loading` asks again.
constexpr duration release_slice = 10s;

function_ptr function_in_path(const context& api, const request& call) {
  const auto key = key_in_path(call);
  auto function = find_function(*api.node.catalog(), key);
  if (!function || !function->history)
    throw error{errc::not_found, "there is no function " + key.text()};
  return function;
}

const release& history_of(const context& api, const resolved_function& function) {
  const auto& versions = function.history->versions;
  if (versions.empty() || versions.back()->spec.carrier.empty())
    return *function.history;
  // The CRDs may have come since.
  const auto probe = attempt([&] {
    return api.node.list({kind::version, function.key().ns, "", 1});
  });
  if (const auto* why = std::get_if<failure>(&probe); why && why->code == errc::not_found)
    throw error{errc::unsupported, missing_version_crds};
  return *function.history;
}

get_object fetch_of(const function_version& version) {
  auto [what, key] = place_of(version);
  return {what, std::move(key)};
}

/// Null if the version has just expired.
json::value read_version(const context& api, const function_version& version) {
  const auto stored = attempt([&] { return api.node.get(fetch_of(version)); });
  if (const auto* why = std::get_if<failure>(&stored); why && why->code == errc::not_found)
    return nullptr;
  return as_version(parse_json_cut_at(value_of(stored).json, max_json_depth + 2).as_object());
}

/// The names of the fields that differ, and no values, which may be secret.
json::array changes_between(const json::value& before, const json::value& after) {
  std::set<std::string> names;
  const auto compare = [&](const std::string& name, json_path path) {
    if (value_at(value_at(before, {"spec"}), path) != value_at(value_at(after, {"spec"}), path))
      names.insert(name);
  };
  for (const auto* one : {&before, &after})
    for (const auto& field : members_at(*one, {"spec", "snapshot"}))
      if (field.key() != "package")
        compare(field.key(), {"snapshot", field.key()});
  compare("code", {"packageDigest"});
  compare("entrypoint", {"snapshot", "package", "functionName"});
  return json::array(names.begin(), names.end());
}

std::pair<const char*, std::string> state_of(const version_ptr& version, const release& history) {
  const auto& record = version->spec.record;
  if (version == history.live)
    return {"live", record.message};
  if (history.candidate && history.candidate->version == version)
    return history.phase == release_phase::canary ? std::pair{"canary", record.message}
                                                  : std::pair{"loading", std::string{}};
  if (record.state == version_state::failed)
    return {"failed", record.message};
  if (version == history.versions.back() && history.why_failed)
    return {"failed", history.why_failed->message};
  if (!record.may_be_live())
    return {"skipped", ""};
  return {record.state == version_state::loaded ? "loaded" : "untried", record.message};
}

/// The live version is worth going back to if the stored function has moved on from it.
bool can_roll_back_to(const version_ptr& version, const release& history) {
  const auto build = history.code ? history.code->spec.build : nullptr;
  const auto has_unbuilt_source =
      build && (!is_build_over(*history.code) || build->status.phase == build_phase::failed);
  return version->spec.record.may_be_live() &&
         (version != history.live || history.phase != release_phase::live || has_unbuilt_source);
}

/// After a rollback, the search starts from the version that it went back to.
version_ptr previous_version(const release& history) {
  if (history.live && can_roll_back_to(history.live, history))
    return history.live;
  auto from = history.live;
  for (const auto& one : std::views::reverse(history.versions)) {
    if (!from || one->spec.sequence >= from->spec.sequence)
      continue;
    const auto& origin = from->spec.record.rollback_of;
    if (one->meta.key.name == origin)
      from = one;
    else if (!origin.empty() && std::ranges::any_of(history.versions, [&](const version_ptr& any) {
               return any->meta.key.name == origin;
             }))
      continue;
    else if (can_roll_back_to(one, history) &&
             one->spec.record.content != from->spec.record.content &&
             one->spec.record.message.empty())
      return one;
  }
  throw error{errc::not_found, "there is no earlier version that works; see 'troupe fn versions'"};
}

version_ptr named_version(const release& history, const std::string& name) {
  const auto found = std::ranges::find_if(history.versions, [&](const version_ptr& one) {
    const auto number = std::to_string(one->spec.sequence);
    return name == one->meta.key.name || name == number || name == 'v' + number;
  });
  if (found == history.versions.end())
    throw error{errc::not_found, "there is no version '" + name + "'; see 'troupe fn versions'"};
  if (!can_roll_back_to(*found, history))
    throw error{errc::bad_request,
                (*found)->meta.key.name + (*found == history.live
                                               ? " is live already"
                                               : " has never been live; see 'troupe fn versions'")};
  return *found;
}

} // namespace

void serve_versions(const context& api, request& call) {
  const auto function = function_in_path(api, call);
  const auto& history = history_of(api, *function);
  json::array entries;
  json::value before;
  for (const auto& version : history.versions) {
    auto stored = read_version(api, *version);
    if (stored.is_null())
      continue;
    json::array aliases;
    for (const auto& alias : history.aliases)
      if (alias.primary == version || alias.secondary == version)
        aliases.emplace_back(alias.source->spec.name);
    const auto [state, message] = state_of(version, history);
    entries.emplace(
        entries.begin(),
        json::object{
            {"name", version->meta.key.name},
            {"sequence", version->spec.sequence},
            {"time", text_at(stored, {"spec", "publishedAt"})},
            {"state", state},
            {"message", valid_utf8(message)},
            {"changes", before.is_null() ? json::array{} : changes_between(before, stored)},
            {"description", text_at(stored, {"metadata", "annotations", description_annotation})},
            {"packageDigest", version->spec.package_digest},
            {"rollbackOf", version->spec.record.rollback_of},
            {"aliases", std::move(aliases)},
            {"isInUse", history.needs(version) || may_have_runs(api, version)},
            {"canRollBack", can_roll_back_to(version, history)}});
    before = std::move(stored);
  }
  call.respond({{"versions", std::move(entries)}});
}

void serve_release(const context& api, request& call) {
  auto function = function_in_path(api, call);
  const auto settle = [&] {
    const auto version = parse_integer<store_version>(function->meta().resource_version);
    await_effect_everywhere(api, kind::function, function->key(), version.value_or(1),
                            release_slice);
    return true;
  };
  const auto settled = call.flag("wait") ? attempt(settle) : outcome<bool>{true};
  function = function_in_path(api, call);
  const auto& history = *function->history;
  const auto released = health_of(*function, {}).released;
  json::object answer{{"reason", released.reason},
                      {"message", valid_utf8(released.message)},
                      {"isUnderWay", history.is_under_way()},
                      {"isLoading", history.phase == release_phase::loading},
                      {"isHeldBack", history.phase != release_phase::live},
                      {"live", history.live ? history.live->meta.key.name : ""}};
  if (!history.versions.empty()) {
    const auto [what, place] = place_of(*history.versions.back());
    answer["newest"] = {{"name", history.versions.back()->meta.key.name},
                        {"storedAs", {{"kind", info_of(what).name}, {"name", place.name}}}};
  }
  if (const auto* why = std::get_if<failure>(&settled))
    answer["unconfirmed"] = valid_utf8(why->message);
  call.respond(answer);
}

void roll_back_function(const context& api, request& call) {
  const auto function = function_in_path(api, call);
  const auto& history = history_of(api, *function);
  const auto to = call.parameter("to");
  const auto target = to.empty() ? previous_version(history) : named_version(history, to);
  const auto place = fetch_of(*target);
  auto stored = parse_json(api.node.get(place).json).as_object();
  auto record = release_record::in(stored);
  record.is_wanted_back = true;
  record.store_in(stored);
  const auto written = api.node.write(
      {write_object::action::replace, place.what, place.key, json::serialize(stored)});
  api.node.await_effect(place.what, written.key, written.version, effect_limit);
  json::object answer{{"to", target->meta.key.name}};
  if (history.env && target->spec.snapshot.environment == history.env->meta.key.name &&
      target->spec.runtime_image != history.env->spec.runtime.image)
    answer["warning"] = target->meta.key.name + " was made for the image " +
                        target->spec.runtime_image + ", but its environment now has " +
                        history.env->spec.runtime.image;
  call.respond(answer);
}

call_counts count_calls_to(const context& api, const object_key& target) {
  const auto table = api.config.routes->load();
  const auto& board = table->board({target});
  if (!board)
    return {};
  // A board's figures begin at zero, so the counts of two boards must never be compared.
  call_counts counts{board->function_uid() + '/' + precise_timestamp(api.started)};
  board->meter().read([&](const dispatch::function_figures& figures) {
    counts.calls = static_cast<std::int64_t>(figures.calls);
    counts.failures = static_cast<std::int64_t>(figures.errors);
  });
  return counts;
}

} // namespace troupe::api
