#include "actors/watcher/releases.hpp"

#include "resources/builds.hpp"

#include <ranges>

namespace troupe::actors {

namespace {

/// Empty while there is nothing that a version could record.
std::string content_of(const resolved_function& declared) {
  const auto& spec = declared.source->spec;
  if (declared.source->blocker() != nullptr)
    return {};
  if (spec.runs_on == executor::container)
    return spec.digest;
  if (!declared.code || !declared.code->spec.deployment)
    return {};
  return spec.digest + declared.code->spec.deployment->digest.substr(0, 16);
}

template <class Test>
version_ptr newest_that(const release& history, Test test) {
  const auto newest_first = std::views::reverse(history.versions);
  const auto found = std::ranges::find_if(newest_first, [&](auto& one) { return test(*one); });
  return found == newest_first.end() ? nullptr : *found;
}

version_ptr named(const release& history, const std::string& name) {
  return newest_that(history, [&](const auto& one) { return one.meta.key.name == name; });
}

/// For a function whose live version differs from what is declared, and can serve.
void hold_back(resolved_function declared, bool is_stored, release& history) {
  const auto is_building =
      declared.code && declared.code->spec.build && !is_build_over(*declared.code);
  if (is_building) {
    // New settings may be meant for the code that is being built.
    history.phase = release_phase::building;
    history.to_store.reset();
    return;
  }
  if (!is_stored && history.to_store) {
    history.phase = release_phase::storing;
    return;
  }
  history.phase = release_phase::failed;
  history.why_failed = declared.blocked;
  if (declared.blocked)
    return;
  const auto& next = *(declared.version = history.versions.back());
  const auto& record = next.spec.record;
  // Another secret or runtime makes another revision, which may well load.
  if (record.state == version_state::failed && record.revision == declared.revision) {
    history.why_failed = {"LoadFailed", next.meta.key.name + " failed: " + record.message};
    return;
  }
  history.phase =
      record.state == version_state::canary ? release_phase::canary : release_phase::loading;
  history.candidate = std::make_shared<const resolved_function>(std::move(declared));
}

} // namespace

resolved_function choose_live(resolved_function declared, const version_joiner& join,
                              release& history) {
  const auto content = content_of(declared);
  const auto newest = history.versions.empty() ? nullptr : history.versions.back();
  const auto is_stored = newest && !content.empty() && newest->spec.record.content == content;
  const auto live = history.last_good =
      newest_that(history, [](const auto& one) { return one.spec.record.may_be_live(); });
  if (!is_stored && !content.empty())
    history.to_store = {content, live ? version_state::pending : version_state::untried};

  declared.version = is_stored ? newest : nullptr;
  if (live && live != declared.version) {
    auto serving = join(live);
    if (!serving.blocked && serving.revision != declared.revision) {
      history.live = live;
      hold_back(std::move(declared), is_stored, history);
      return serving;
    }
    // Workers of the live version fit the new settings, so what is known of its loads holds.
    if (!serving.blocked && history.to_store) {
      const auto& known = live->spec.record;
      history.to_store = {content, known.state, known.revision, known.message};
      declared.version = live;
    }
  }
  history.live = declared.version ? declared.version : live;
  return declared;
}

resolved_alias resolve_alias(std::shared_ptr<const function_alias> source, const release& history) {
  resolved_alias result{std::move(source)};
  const auto& spec = result.source->spec;
  const auto find = [&](const std::string& name) {
    auto found = name.empty() ? newest_that(history,
                                            [&](const auto& one) {
                                              return one.spec.package_digest == spec.package_digest;
                                            })
                              : named(history, name);
    if (!found && name.empty())
      result.unresolved = {"DigestUnmatched", "no version has the code " + spec.package_digest};
    else if (!found)
      result.unresolved = {"VersionNotFound", "there is no version " + name};
    else if (found->spec.record.state == version_state::failed)
      result.unresolved = {"VersionFailed",
                           found->meta.key.name + " failed: " + found->spec.record.message};
    else if (found->spec.record.state == version_state::pending)
      result.unresolved = {"VersionNotLoaded", found->meta.key.name + " has not loaded"};
    return found;
  };
  if (const auto* blocker = result.source->blocker()) {
    result.unresolved = {"InvalidSpec", blocker->text()};
  } else {
    result.primary = find(spec.version);
    result.secondary = spec.secondary.empty() ? nullptr : find(spec.secondary);
  }
  if (result.unresolved) {
    result.primary = named(history, spec.resolved);
    result.secondary = nullptr;
  }
  result.has_drifted = result.primary && history.env &&
                       result.primary->spec.snapshot.environment == history.env->meta.key.name &&
                       result.primary->spec.runtime_image != history.env->spec.runtime.image;
  return result;
}

std::vector<version_ptr> expired_versions(const release& history) {
  // A restore writes the aliases and triggers last, so it may yet name any of these.
  if (history.versions.empty() || history.versions.back()->spec.is_restored)
    return {};
  std::set<std::string> kept;
  for (const auto& alias : history.aliases)
    kept.insert(alias.source->spec.history.begin(), alias.source->spec.history.end());
  const auto& policy = history.declared->spec.versioning;
  std::vector<version_ptr> expired;
  std::uint32_t retained = 0;
  for (const auto& one : std::views::reverse(history.versions)) {
    const auto& record = one->spec.record;
    if ((record.is_published || !policy.is_manual) && ++retained <= policy.retained)
      continue;
    if (!history.needs(one) && one != history.versions.back() && !record.is_wanted_back &&
        !kept.contains(one->meta.key.name))
      expired.push_back(one);
  }
  return expired;
}

std::map<std::string, traffic_split> splits_of(const release& history) {
  std::map<std::string, traffic_split> splits;
  const auto target = [](const version_ptr& version) {
    return qualified(version->spec.function, version->meta.key.name);
  };
  for (const auto& [source, primary, secondary, unresolved, has_drifted] : history.aliases) {
    const auto& spec = source->spec;
    if (primary && secondary)
      splits[qualified(spec.function, spec.name)] = {{target(primary), spec.weight},
                                                     {target(secondary), 100 - spec.weight}};
    else if (primary)
      splits[qualified(spec.function, spec.name)] = {{target(primary), 100}};
  }
  if (history.phase == release_phase::canary) {
    const auto& next = history.candidate->version;
    const auto weight = next->spec.record.weight;
    splits[next->spec.function] = {{next->spec.function, 100 - weight}, {target(next), weight}};
  }
  return splits;
}

} // namespace troupe::actors
