#include "actors/watcher/catalog.hpp"

#include "actors/watcher/releases.hpp"
#include "resources/builds.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

/// A write to `status` moves the version but not the generation. Such a write is news for a
/// function, because a header of every call names its version, for an alias, and for a package with
/// builds.
bool is_news(kind what, const resource_base* known, const resource_base& fresh) {
  if (known == nullptr || known->meta.uid != fresh.meta.uid)
    return true;
  const auto has_builds = what == kind::package && static_cast<const package&>(fresh).spec.build;
  if (what == kind::function || has_builds || info_of(what).role == kind_role::history ||
      !info_of(what).has_status())
    return known->meta.resource_version != fresh.meta.resource_version;
  return known->meta.generation != fresh.meta.generation ||
         known->meta.labels != fresh.meta.labels ||
         known->meta.annotations != fresh.meta.annotations;
}

/// Whether the function names the object, but only in optional variables.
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

/// What a trigger or a canary calls, by qualified names.
std::vector<std::string> callees_of(kind what, const resource_base& object) {
  std::vector<std::string> names;
  if (what == kind::http_trigger) {
    for (const auto& one : static_cast<const http_trigger&>(object).spec.functions)
      names.push_back(one.name);
  } else if (what == kind::canary) {
    const auto& spec = static_cast<const canary&>(object).spec;
    for (const auto& name : {spec.old_function, spec.new_function})
      names.push_back(qualified(function_of_version(name), name));
  } else if (info_of(what).role == kind_role::trigger) {
    names.push_back(static_cast<const event_trigger&>(object).spec.function);
  }
  return names;
}

void add_needs(const object_key& function, const function_spec& spec, bool needs_package,
               std::vector<std::tuple<kind, object_key, std::string>>& needed) {
  const auto add = [&](kind what, const std::string& name) {
    if (!name.empty())
      needed.emplace_back(what, object_key{function.ns, name}, function.name);
  };
  add(kind::environment, spec.environment);
  if (needs_package)
    add(kind::package, spec.package);
  for (const auto& name : spec.secrets)
    add(kind::secret, name);
  for (const auto& name : spec.config_maps)
    add(kind::config_map, name);
  if (spec.worker)
    for (const auto& variable : spec.worker->variables)
      add(variable.what, variable.object);
}

void add_splits(const object_key& key, const release& history,
                std::vector<change<traffic_split>>& splits) {
  for (auto& [name, split] : splits_of(history))
    splits.push_back({{key.ns, name}, std::make_shared<const traffic_split>(std::move(split))});
}

} // namespace

void catalog::put(kind what, const stored_object& object) {
  cache_of(what).unlisted.erase(object.key);
  auto fresh = parse_resource(what, object.json, can_);
  if (what == kind::version) { // Its spec has all that counts, and versions are many.
    fresh->meta.labels.clear();
    fresh->meta.annotations.clear();
  }
  if (is_news(what, find<resource_base>(what, object.key).get(), *fresh))
    replace(what, object.key, std::move(fresh));
}

void catalog::erase(kind what, const object_key& key) {
  replace(what, key, nullptr);
}

void catalog::begin_listing(kind what, const std::string& ns) {
  for (const auto& [key, object] : cache_of(what).objects)
    if (ns.empty() || key.ns == ns)
      cache_of(what).unlisted.insert(key);
}

void catalog::end_listing(kind what, const std::string& ns) {
  std::erase_if(cache_of(what).unlisted, [&](const object_key& key) {
    if (ns.empty() || key.ns == ns)
      erase(what, key);
    return ns.empty() || key.ns == ns;
  });
}

bool catalog::has_update_ahead_of_its_parts() const {
  for (const auto& key : cache_of(kind::function).changed) {
    const auto serving = resolved_.find(key);
    const auto updated = find<function>(kind::function, key);
    if (!updated || serving == resolved_.end() || serving->second->blocked ||
        serving->second->history->declared == updated)
      continue;
    std::vector<dependency> parts;
    add_needs(key, updated->spec, true, parts);
    for (const auto& [what, needed, function_name] : parts) {
      if (contains(what, needed))
        continue;
      // An optional object that is already missing may never come, and would delay every update.
      if (!is_optional_for(serving->second->source->spec, what, needed.name) ||
          !is_optional_for(updated->spec, what, needed.name))
        return true;
    }
  }
  return false;
}

bool catalog::is_releasing(kind what, const object_key& key) const {
  auto functions = dependents_of(what, key);
  if (what == kind::function)
    functions.push_back(key);
  if (what == kind::version)
    functions.push_back({key.ns, function_of_version(key.name)});
  if (const auto code = what == kind::package ? find<package>(what, key) : nullptr)
    if (const auto carried = version_carried_by(*code, can_))
      functions.push_back({key.ns, carried->spec.function});
  if (const auto alias = what == kind::alias ? find<function_alias>(what, key) : nullptr)
    functions.push_back({key.ns, alias->spec.function});
  return std::ranges::any_of(functions, [&](const object_key& one) {
    return releases_.contains(one) && releases_.at(one)->is_under_way();
  });
}

changes catalog::take_changes() {
  changes batch;
  for (auto& [what, one] : caches_) {
    for (const auto& key : std::exchange(one.changed, {})) {
      if (what == kind::function)
        publish(key, batch);
      else
        batch.others[what].push_back({key, find<resource_base>(what, key)});
    }
  }
  return batch;
}

void catalog::publish(const object_key& key, changes& batch) {
  const auto [history, targets] = resolve(key);
  std::set<object_key> gone{key};
  if (const auto before = releases_.extract(key)) {
    for (const auto& one : before.mapped()->versions)
      gone.insert({key.ns, qualified(key.name, one->meta.key.name)});
    const auto splits = history ? splits_of(*history) : std::map<std::string, traffic_split>{};
    for (const auto& [name, split] : splits_of(*before.mapped()))
      if (!splits.contains(name))
        batch.splits.push_back({{key.ns, name}, nullptr});
  }
  for (const auto& one : targets) {
    gone.erase(one->key());
    batch.functions.push_back({one->key(), resolved_[one->key()] = one});
  }
  for (const auto& one : gone)
    if (resolved_.erase(one) > 0)
      batch.functions.push_back({one, nullptr});
  batch.releases.push_back({key, history});
  if (history)
    add_splits(key, *(releases_[key] = history), batch.splits);
}

changes catalog::everything() const {
  changes batch;
  batch.complete = true;
  for (const auto& [what, one] : caches_)
    if (what != kind::function)
      for (const auto& [key, object] : one.objects)
        batch.others[what].push_back({key, object});
  for (const auto& [key, resolved] : resolved_)
    batch.functions.push_back({key, resolved});
  for (const auto& [key, history] : releases_) {
    batch.releases.push_back({key, history});
    add_splits(key, *history, batch.splits);
  }
  return batch;
}

/// Keeps `dependencies_` right across a change to a function or its relatives.
template <class Change>
void catalog::change_function(const object_key& key, Change change) {
  for (const auto& stale : dependencies_of(key))
    dependencies_.erase(stale);
  auto& known = relatives_[key];
  change(known);
  if (known.versions.empty() && known.aliases.empty() && known.pins.empty())
    relatives_.erase(key);
  for (auto& fresh : dependencies_of(key))
    dependencies_.insert(std::move(fresh));
  cache_of(kind::function).changed.insert(key);
}

void catalog::replace(kind what, const object_key& key,
                      std::shared_ptr<const resource_base> object) {
  const auto store = [&] {
    if (object)
      cache_of(what).objects[key] = object;
    else
      cache_of(what).objects.erase(key);
  };
  if (what == kind::function)
    return change_function(key, [&](relatives&) {
      file_tool(key, false);
      store();
      file_tool(key, true);
    });
  if (const auto old = find<resource_base>(what, key))
    relate(what, old, false);
  store();
  if (object)
    relate(what, object, true);
  cache_of(what).changed.insert(key);
  for (auto& dependent : dependents_of(what, key))
    cache_of(kind::function).changed.insert(std::move(dependent));
}

void catalog::file_tool(const object_key& key, bool is_present) {
  const auto source = find<function>(kind::function, key);
  if (!source || !source->spec.tool || source->blocker() != nullptr)
    return;
  auto& rivals = tools_[source->spec.tool->name];
  const tool_claim claim{source->spec.tool->name != default_tool_name(key), source->meta.created,
                         key};
  if (is_present)
    rivals.insert(claim);
  else
    rivals.erase(claim);
  for (const auto& rival : rivals)
    cache_of(kind::function).changed.insert(rival.function);
  if (rivals.empty())
    tools_.erase(source->spec.tool->name);
}

/// Files an object among the relatives of the functions that it names, or takes it out.
void catalog::relate(kind what, const std::shared_ptr<const resource_base>& object,
                     bool is_present) {
  const auto& key = object->meta.key;
  version_ptr version;
  if (what == kind::version)
    version = std::static_pointer_cast<const function_version>(object);
  else if (what == kind::package)
    version = version_carried_by(static_cast<const package&>(*object), can_);
  if (version)
    change_function({key.ns, version->spec.function}, [&](relatives& known) {
      if (is_present)
        known.versions[version->spec.sequence] = version;
      else
        std::erase_if(known.versions,
                      [&](const auto& one) { return one.second->meta.uid == version->meta.uid; });
    });
  if (what == kind::alias) {
    const auto alias = std::static_pointer_cast<const function_alias>(object);
    change_function({key.ns, alias->spec.function}, [&](relatives& known) {
      if (is_present)
        known.aliases[key.name] = alias;
      else
        known.aliases.erase(key.name);
    });
  }
  for (const auto& callee : callees_of(what, *object)) {
    const auto parts = split_qualified(callee);
    if (parts.first.empty() || parts.second.empty())
      continue;
    change_function({key.ns, parts.first}, [&](relatives& known) {
      if (is_present)
        known.pins.insert(parts.second);
      else
        known.pins.extract(parts.second);
    });
  }
}

std::vector<object_key> catalog::dependents_of(kind what, const object_key& key) const {
  std::vector<object_key> functions;
  for (auto next = dependencies_.lower_bound({what, key, ""}); next != dependencies_.end();
       ++next) {
    const auto& [needed_kind, needed_key, function_name] = *next;
    if (needed_kind != what || needed_key != key)
      break;
    functions.push_back({key.ns, function_name});
  }
  return functions;
}

std::vector<catalog::dependency> catalog::dependencies_of(const object_key& function_key) const {
  std::vector<dependency> needed;
  const auto source = find<function>(kind::function, function_key);
  if (!source)
    return needed;
  add_needs(function_key, source->spec, true, needed);
  if (const auto known = relatives_.find(function_key); known != relatives_.end())
    for (const auto& [sequence, one] : known->second.versions)
      add_needs(function_key, one->spec.snapshot, !one->spec.code, needed);
  return needed;
}

} // namespace troupe::actors
