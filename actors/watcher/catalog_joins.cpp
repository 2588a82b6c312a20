// How the catalog joins a function, or one of its versions, with what it refers to.
#include "actors/watcher/catalog.hpp"
#include "actors/watcher/own_workers.hpp"
#include "actors/watcher/releases.hpp"
#include "base/digest.hpp"
#include "resources/builds.hpp"
#include "resources/conditions.hpp"

namespace troupe::actors {

namespace {

/// The hash must not change between releases, or an upgrade would replace every running worker.
std::string revision_of(const resolved_function& resolved, std::string_view key) {
  sha256 hash;
  const auto& spec = resolved.source->spec;
  if (spec.runs_on == executor::container)
    hash.add_parts({resolved.meta().uid});
  else if (spec.is_static())
    hash.add_parts({resolved.meta().uid, resolved.code->spec.deployment.value().digest,
                    spec.entry_point, spec.fallback});
  else
    hash.add_parts({resolved.meta().uid, resolved.code->spec.deployment.value().digest,
                    spec.entry_point, resolved.env->spec.runtime_digest});
  if (spec.handler->is_app())
    hash.add_parts({"handler", spec.handler->name});
  if (spec.worker)
    hash.add_parts({"worker", spec.worker->digest});
  if (spec.state)
    hash.add_parts({"keyspace", spec.state->keyspace});
  for (const auto& [name, value] : resolved.variables)
    hash.add_parts({"variable", name, value});
  for (const auto& secret : resolved.secrets)
    hash.add_parts({"secret", secret->meta.key.name, secret->spec.digest});
  for (const auto& config : resolved.config_maps)
    hash.add_parts({"config", config->meta.key.name, config->spec.digest});
  return hmac_sha256_hex(key, hash.hex()).substr(0, 20);
}

std::optional<obstacle> obstacle_in(kind what, const std::string& name,
                                    const resource_base* found) {
  const std::string kind_name{info_of(what).name};
  const auto subject = kind_name + " '" + name + "'";
  if (found == nullptr)
    return obstacle{kind_name + "NotFound", subject + " does not exist"};
  if (const auto* blocker = found->blocker())
    return obstacle{reason_for(*blocker), subject + ": " + blocker->text()};
  return std::nullopt;
}

obstacle lack_of_code(const package& code) {
  const auto subject = "Package '" + code.meta.key.name + "'";
  if (!code.spec.build)
    return {"PackageBuildFailed", subject + " holds no code"};
  if (const auto& status = code.spec.build->status; status.phase == build_phase::failed)
    return {"PackageBuildFailed", subject + " failed to build: " + status.message};
  return {"PackageBuildPending", subject + " is not built yet; see 'troupe pkg logs --follow'"};
}

/// Null if the version holds no code of its own.
std::shared_ptr<const package> package_of(const function_version& version) {
  if (!version.spec.code)
    return nullptr;
  package code;
  code.meta.key = version.meta.key;
  if (!version.spec.file_name.empty())
    code.meta.annotations.emplace(source_name_annotation, version.spec.file_name);
  code.spec = {version.spec.code, true};
  return std::make_shared<const package>(std::move(code));
}

function as_function(const function_version& version, const object_meta& meta) {
  return {{meta, version.findings}, version.spec.snapshot};
}

/// A version that nothing names has workers only while it is called. The others keep one, and so
/// does the one that an alias has just left, so that a rollback is warm.
void fit_scaling(const function_version& version, const release& history, scaling_policy& scaling) {
  const auto& name = version.meta.key.name;
  if (version.spec.record.state == version_state::failed) // Such as a canary that was rolled back.
    scaling.idle_timeout = 1s;
  const auto was_just_left = std::ranges::any_of(history.aliases, [&](const resolved_alias& one) {
    return !one.source->spec.history.empty() && one.source->spec.history.back() == name;
  });
  if (!history.in_use.contains(name))
    scaling.min_workers = scaling.retained_workers = 0;
  if (history.in_use.contains(name) || was_just_left)
    scaling.retained_workers = std::max<std::size_t>(scaling.retained_workers, 1);
  if (history.phase == release_phase::canary && history.versions.back()->meta.key.name == name)
    scaling.min_workers = std::max<std::size_t>(scaling.min_workers, 1);
}

} // namespace

resolved_function catalog::join(std::shared_ptr<const function> source,
                                std::shared_ptr<const package> code) const {
  resolved_function result;
  result.source = std::move(source);

  const auto& spec = result.source->spec;
  result.blocked = obstacle_in(kind::function, result.meta().key.name, result.source.get());

  const auto need = [&]<class T>(std::shared_ptr<const T>& found, kind what, const auto& needed) {
    found = find<T>(what, {result.meta().key.ns, needed});
    if (!result.blocked)
      result.blocked = obstacle_in(what, needed, found.get());
  };
  if (spec.runs_on != executor::container) {
    if (!spec.is_static())
      need(result.env, kind::environment, spec.environment);
    result.code = std::move(code);
    if (!result.code)
      need(result.code, kind::package, spec.package);
  }
  for (const auto& secret : spec.secrets)
    need(result.secrets.emplace_back(), kind::secret, secret);
  for (const auto& config : spec.config_maps)
    need(result.config_maps.emplace_back(), kind::config_map, config);

  if (!result.blocked && result.code && !result.code->spec.deployment)
    result.blocked = lack_of_code(*result.code);
  if (!result.blocked && spec.worker)
    result.blocked = resolve_variables(
        *spec.worker,
        [&](kind what, const std::string& name) {
          return find<file_set>(what, {result.meta().key.ns, name});
        },
        result.variables);
  if (!result.blocked) {
    result.revision = revision_of(result, revision_key_);
    const auto* runtime = result.env ? &result.env->spec.runtime : nullptr;
    if (needs_own_workers(result, runtime != nullptr && runtime->command.empty() &&
                                      (!is_own_runtime_ || is_own_runtime_(*runtime))))
      give_own_environment(result);
  }
  return result;
}

resolved_function catalog::join(const version_ptr& version, function source) const {
  auto result = join(std::make_shared<const function>(std::move(source)), package_of(*version));
  result.version = version;
  if (!result.blocked && result.code &&
      "sha256:" + result.code->spec.deployment.value().digest != version->spec.package_digest)
    result.blocked = {"PackageNotFound", "Package '" + result.code->meta.key.name +
                                             "' no longer holds this version's code"};
  return result;
}

function_ptr catalog::pin(const version_ptr& version, const release& history) const {
  const auto& owner = history.declared->meta;
  auto source = as_function(*version, owner);
  source.meta.uid = version->meta.uid;
  fit_scaling(*version, history, source.spec.scaling);
  auto result = join(version, std::move(source));
  result.pinned_from = owner.uid;
  if (result.env && result.env->spec.owner) { // Kubernetes deletes a pod whose owner is unknown.
    auto env = *result.env;
    env.spec.owner = std::make_shared<const function>(as_function(*version, owner));
    result.env = std::make_shared<const environment>(std::move(env));
  }
  return std::make_shared<const resolved_function>(std::move(result));
}

void catalog::plan_removals(const object_key& key, std::vector<version_ptr> versions,
                            release& history) const {
  std::set<std::string> packages;
  if (const auto before = releases_.find(key);
      !history.declared && before != releases_.end() && before->second->declared)
    packages.insert(before->second->declared->spec.package);
  if (history.declared)
    for (auto& one : expired_versions(history))
      (one->spec.snapshot.is_workflow() && !one->spec.record.has_no_runs ? history.held_for_runs
                                                                         : versions)
          .push_back(std::move(one));
  for (const auto& one : versions)
    packages.insert(one->spec.snapshot.package);
  // Packages go first: once the versions are gone, nothing would tell that they were the
  // function's.
  for (const auto& name : packages)
    if (const auto code = find<package>(kind::package, {key.ns, name});
        code && code->meta.annotations.contains(made_for_annotation) &&
        dependents_of(kind::package, code->meta.key).empty())
      history.to_remove.emplace_back(kind::package, code->meta);
  // An alias that has never resolved may be waiting for its function.
  std::erase_if(history.aliases, [&](const resolved_alias& one) {
    const auto is_orphan = !history.declared && !one.source->spec.resolved.empty();
    if (is_orphan)
      history.to_remove.emplace_back(kind::alias, one.source->meta);
    return is_orphan;
  });
  for (const auto& one : versions) {
    auto meta = one->meta;
    const auto [what, place] = place_of(*one);
    meta.key = place;
    history.to_remove.emplace_back(what, std::move(meta));
  }
}

catalog::resolution catalog::resolve(const object_key& key) const {
  const auto history = std::make_shared<release>();
  const auto& declared = history->declared = find<function>(kind::function, key);
  history->shares_ports = !can_.run_pods;
  static const relatives none;
  const auto& known = relatives_.contains(key) ? relatives_.at(key) : none;

  std::vector<version_ptr> strays;
  for (const auto& [sequence, one] : known.versions) {
    const auto& uid = one->spec.function_uid;
    if (declared && (uid.empty() || uid == declared->meta.uid))
      history->versions.push_back(one);
    else if (!uid.empty())
      strays.push_back(one);
  }

  std::optional<resolved_function> live;
  if (declared) {
    if (const auto rivals =
            declared->spec.tool ? tools_.find(declared->spec.tool->name) : tools_.end();
        rivals != tools_.end() && rivals->second.begin()->function != key)
      history->tool_taken_by = rivals->second.begin()->function;
    auto joined = join(declared, nullptr);
    history->code = joined.code;
    history->env = find<environment>(kind::environment, {key.ns, declared->spec.environment});
    live = choose_live(
        std::move(joined),
        [&](const version_ptr& one) { return join(one, as_function(*one, declared->meta)); },
        *history);
  }
  history->in_use = {known.pins.begin(), known.pins.end()};
  for (const auto& [name, alias] : known.aliases) {
    const auto& resolved = history->aliases.emplace_back(resolve_alias(alias, *history));
    for (const auto& one : {resolved.primary, resolved.secondary})
      if (one)
        history->in_use.insert(one->meta.key.name);
  }
  plan_removals(key, std::move(strays), *history);

  resolution result;
  if (declared || !history->aliases.empty() || !history->to_remove.empty())
    result.history = history;
  if (!live)
    return result;
  live->history = history;
  result.targets.push_back(std::make_shared<const resolved_function>(std::move(*live)));
  // Most functions have one version that nothing names. A call for it goes to the function.
  for (const auto& one : history->versions)
    if (one != result.targets.front()->version || history->in_use.contains(one->meta.key.name))
      result.targets.push_back(pin(one, *history));
  return result;
}

} // namespace troupe::actors
