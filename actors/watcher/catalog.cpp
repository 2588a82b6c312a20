#include "actors/watcher/catalog.hpp"

#include "actors/watcher/own_workers.hpp"
#include "messages/builds.hpp"
#include "messages/digest.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

/// Must not change between releases, or an upgrade would replace every running worker.
std::string revision_of(const resolved_function& resolved, std::string_view key) {
  sha256 hash;
  const auto& spec = resolved.source->spec;
  if (spec.runs_on == executor::container)
    hash.add_parts({resolved.meta().uid});
  else
    hash.add_parts({resolved.meta().uid, resolved.code->spec.deployment.value().digest,
                    spec.entry_point, resolved.env->spec.runtime_digest});
  if (spec.worker)
    hash.add_parts({"worker", spec.worker->digest});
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

/// A write to `status` moves the version but not the generation. That matters for a function,
/// because a header of every call names its version, and for a package that has builds.
bool is_news(kind what, const resource_base* known, const resource_base& fresh) {
  if (known == nullptr || known->meta.uid != fresh.meta.uid)
    return true;
  const auto has_builds = what == kind::package && static_cast<const package&>(fresh).spec.build;
  if (what == kind::function || has_builds || !info_of(what).has_status())
    return known->meta.resource_version != fresh.meta.resource_version;
  return known->meta.generation != fresh.meta.generation ||
         known->meta.labels != fresh.meta.labels ||
         known->meta.annotations != fresh.meta.annotations;
}

/// Whether it names that object, but only in optional variables.
bool is_optional_for(const function_spec& spec, kind what, const std::string& name) {
  const auto& mounted = what == kind::secret ? spec.secrets : spec.config_maps;
  if (!spec.worker || std::find(mounted.begin(), mounted.end(), name) != mounted.end())
    return false;
  auto is_named = false;
  for (const auto& variable : spec.worker->variables) {
    if (variable.what != what || variable.object != name)
      continue;
    if (!variable.is_optional)
      return false;
    is_named = true;
  }
  return is_named;
}

} // namespace

template <class T>
std::shared_ptr<const T> catalog::find(kind what, const object_key& key) const {
  const auto& objects = shelf_of(what).objects;
  const auto found = objects.find(key);
  return found == objects.end() ? nullptr : std::static_pointer_cast<const T>(found->second);
}

template <class T>
std::vector<change<T>> catalog::drain(kind what) {
  std::vector<change<T>> list;
  for (const auto& key : std::exchange(shelf_of(what).changed, {}))
    list.push_back({key, find<T>(what, key)});
  return list;
}

template <class T>
std::vector<change<T>> catalog::all(kind what) const {
  std::vector<change<T>> list;
  for (const auto& [key, object] : shelf_of(what).objects)
    list.push_back({key, std::static_pointer_cast<const T>(object)});
  return list;
}

void catalog::put(kind what, const stored_object& object) {
  shelf_of(what).unlisted.erase(object.key);
  auto fresh = std::visit(
      []<class T>(T parsed) -> std::shared_ptr<const resource_base> {
        return std::make_shared<const T>(std::move(parsed));
      },
      parse_resource(what, object.json, platform_));
  if (is_news(what, find<resource_base>(what, object.key).get(), *fresh))
    replace(what, object.key, std::move(fresh));
}

void catalog::erase(kind what, const object_key& key) {
  replace(what, key, nullptr);
}

void catalog::begin_listing(kind what, const std::string& ns) {
  for (const auto& [key, object] : shelf_of(what).objects)
    if (ns.empty() || key.ns == ns)
      shelf_of(what).unlisted.insert(key);
}

void catalog::end_listing(kind what, const std::string& ns) {
  std::erase_if(shelf_of(what).unlisted, [&](const object_key& key) {
    if (ns.empty() || key.ns == ns)
      erase(what, key);
    return ns.empty() || key.ns == ns;
  });
}

bool catalog::has_update_ahead_of_its_parts() const {
  for (const auto& key : shelf_of(kind::function).changed) {
    const auto serving = resolved_.find(key);
    const auto updated = find<function>(kind::function, key);
    if (!updated || serving == resolved_.end() || serving->second->blocked ||
        serving->second->source == updated)
      continue;
    for (const auto& [what, needed, function_name] : dependencies_of(key)) {
      if (contains(what, needed))
        continue;
      // What it already does without may never come, and would delay every later update.
      if (!is_optional_for(serving->second->source->spec, what, needed.name) ||
          !is_optional_for(updated->spec, what, needed.name))
        return true;
    }
  }
  return false;
}

changes catalog::take_changes() {
  changes batch;
  batch.environments = drain<environment>(kind::environment);
  batch.packages = drain<package>(kind::package);
  batch.triggers = drain<http_trigger>(kind::http_trigger);
  batch.timers = drain<event_trigger>(kind::time_trigger);
  batch.watches = drain<event_trigger>(kind::watch_trigger);
  batch.queues = drain<event_trigger>(kind::queue_trigger);
  batch.secrets = drain<file_set>(kind::secret);
  batch.canaries = drain<canary>(kind::canary);
  for (auto& [key, source] : drain<function>(kind::function)) {
    const auto resolved = source ? resolve(std::move(source)) : nullptr;
    if (resolved)
      resolved_[key] = resolved;
    else
      resolved_.erase(key);
    batch.functions.push_back({key, resolved});
  }
  shelf_of(kind::config_map).changed.clear();
  return batch;
}

changes catalog::everything() const {
  changes batch;
  batch.complete = true;
  batch.environments = all<environment>(kind::environment);
  batch.packages = all<package>(kind::package);
  batch.triggers = all<http_trigger>(kind::http_trigger);
  batch.timers = all<event_trigger>(kind::time_trigger);
  batch.watches = all<event_trigger>(kind::watch_trigger);
  batch.queues = all<event_trigger>(kind::queue_trigger);
  batch.secrets = all<file_set>(kind::secret);
  batch.canaries = all<canary>(kind::canary);
  for (const auto& [key, resolved] : resolved_)
    batch.functions.push_back({key, resolved});
  return batch;
}

void catalog::replace(kind what, const object_key& key,
                      std::shared_ptr<const resource_base> object) {
  if (what == kind::function)
    for (const auto& stale : dependencies_of(key))
      dependencies_.erase(stale);
  if (object)
    shelf_of(what).objects[key] = std::move(object);
  else
    shelf_of(what).objects.erase(key);
  if (what == kind::function)
    for (auto& fresh : dependencies_of(key))
      dependencies_.insert(std::move(fresh));

  shelf_of(what).changed.insert(key);
  for (auto next = dependencies_.lower_bound({what, key, ""}); next != dependencies_.end();
       ++next) {
    const auto& [needed_kind, needed_key, function_name] = *next;
    if (needed_kind != what || needed_key != key)
      break;
    shelf_of(kind::function).changed.insert({key.ns, function_name});
  }
}

std::vector<catalog::dependency> catalog::dependencies_of(const object_key& function_key) const {
  std::vector<dependency> needed;
  const auto source = find<function>(kind::function, function_key);
  if (!source)
    return needed;
  const auto add = [&](kind what, const std::string& name) {
    if (!name.empty())
      needed.emplace_back(what, object_key{function_key.ns, name}, function_key.name);
  };
  add(kind::environment, source->spec.environment);
  add(kind::package, source->spec.package);
  for (const auto& name : source->spec.secrets)
    add(kind::secret, name);
  for (const auto& name : source->spec.config_maps)
    add(kind::config_map, name);
  if (source->spec.worker)
    for (const auto& variable : source->spec.worker->variables)
      add(variable.what, variable.object);
  return needed;
}

function_ptr catalog::resolve(std::shared_ptr<const function> source) const {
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
    need(result.env, kind::environment, spec.environment);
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
  return std::make_shared<const resolved_function>(std::move(result));
}

} // namespace troupe::actors
