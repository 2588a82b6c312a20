#include "cli/dev/dev_session.hpp"

#include "base/digest.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/commands/shared.hpp"
#include "cli/files/env_file.hpp"
#include "cli/objects/functions.hpp"
#include "cli/output.hpp"
#include "cli/projects/triggers.hpp"
#include "resources/invocation.hpp"

#include <fmt/format.h>

namespace troupe::cli {

namespace {

/// The name that the user knows a function by.
constexpr std::string_view title_annotation = "troupe/title";

/// For calls that were routed to the old code just before a reload to reach its queue.
constexpr duration deletion_delay = 250ms;

constexpr std::size_t max_line_bytes = 1U << 20U;

/// A private node belongs to the user, so its builds may have the user's mirrors and their logins.
json::array mirror_variables() {
  json::array variables;
  for (const auto* name :
       {"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY",
        "GOPROXY", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"})
    if (const auto value = variable(name); !value.empty())
      variables.emplace_back(json::object{{"name", name}, {"value", value}});
  return variables;
}

/// Renames the object after its spec, so that any change makes another object.
std::string name_by_content(json::object& object) {
  auto name =
      name_of(object) + '-' + sha256{}.add(json::serialize(object.at("spec"))).hex().substr(0, 7);
  object_at(object, {"metadata"})["name"] = name;
  return name;
}

/// A private node has no secrets, so `.env` stands in for them, and wins over other variables.
void store_local_variables(const string_map& local, json::object& spec) {
  for (const auto* key : {"envFrom", "secrets", "configmaps"})
    spec.erase(key);
  if (text_at(spec, {"handler"}) == "static")
    return;
  json::array variables;
  for (const auto& one : items_at(spec, {"env"}))
    if (value_at(one, {"valueFrom"}).is_null())
      variables.push_back(one);
  for (const auto& [name, value] : local)
    variables.emplace_back(json::object{{"name", name}, {"value", with_dollars_kept(value)}});
  spec["env"] = std::move(variables);
}

std::vector<spec_object> without_triggers(std::vector<spec_object> objects) {
  std::erase_if(objects,
                [](const auto& one) { return info_of(one.what).role == kind_role::trigger; });
  return objects;
}

bool has_namesake(const std::vector<spec_object>& objects, const spec_object& wanted) {
  return std::ranges::any_of(objects, [&](const spec_object& one) {
    return one.what == wanted.what && name_of(one.source.object) == name_of(wanted.source.object);
  });
}

/// Deleting a function lets its running calls finish, but fails the calls that wait for a worker.
bool has_waiting_calls(const client& node, const std::string& function) {
  return number_at(node.fetch({.target = "/admin/functions/" + node.ns() + '/' + function}),
                   {"waiting"}) > 0;
}

std::set<std::string> names_of(const std::vector<spec_object>& objects) {
  std::set<std::string> names;
  for (const auto& one : objects)
    names.insert(name_of(one.source.object));
  return names;
}

/// A copy of the function under the name that the user knows it by, which is what `call` and `send`
/// name. It has no worker until it is called.
json::object under_its_title(json::object function) {
  auto& metadata = object_at(function, {"metadata"});
  metadata = {{"name", text_at(metadata, {"annotations", title_annotation})},
              {"annotations", value_at(metadata, {"annotations"})}};
  object_at(function, {"spec", "InvokeStrategy", "ExecutionStrategy"}).erase("MinScale");
  return function;
}

bool are_same(const std::vector<spec_object>& left, const std::vector<spec_object>& right) {
  const auto object_of = [](const spec_object& one) -> auto& { return one.source.object; };
  return std::ranges::equal(left, right, {}, object_of, object_of);
}

} // namespace

void dev_session::reload(const project_file& file) {
  const auto began = steady_clock::now();
  auto plan = plan_project(file, args_, node_);
  create_environments(plan);
  auto objects = build_objects(file, plan);
  if (are_same(objects, serving_))
    return;

  apply(without_triggers(objects), false);
  for (const auto& one : plan.functions) {
    const auto& function = one.object.object;
    if (!has_namesake(serving_, {kind::function, one.object}))
      await_load(node_, name_of(function),
                 text_at(function, {"metadata", "annotations", title_annotation}));
  }
  std::ranges::copy_if(without_triggers(serving_), std::back_inserter(retired_),
                       [&](const auto& one) { return !has_namesake(retired_, one); });
  auto with_old_code = objects;
  std::ranges::copy_if(retired_, std::back_inserter(with_old_code),
                       [&](const auto& one) { return !has_namesake(objects, one); });
  apply(with_old_code, true);
  if (serving_.empty()) // Later, a long call of old code may still need its dependencies.
    code_.keep_only(names_of(objects));
  for (const auto& one : plan.functions)
    if (!has_namesake(serving_, {kind::function, one.object}) && !takes_turns(one.object.object))
      replace_titled_copy(one.object.object);
  serving_ = std::move(objects);
  delete_at_ = steady_clock::now() + deletion_delay;
  announce(plan, steady_clock::now() - began);
}

/// An update would load the code a second time, whereas a new function loads at its first call.
void dev_session::replace_titled_copy(const json::object& function) {
  auto copy = under_its_title(function);
  const auto title = name_of(copy);
  object_at(copy, {"metadata"})["namespace"] = node_.ns();
  if (node_.find(kind::function, title))
    node_.remove(kind::function, title);
  node_.create(kind::function, copy);
  logs_.insert_or_assign(title, followed_log{title + " | ", open_log(node_, title, "follow=true")});
}

void dev_session::create_environments(project& plan) const {
  for (auto& env : plan.missing_environments) {
    object_at(env, {"spec"})["poolsize"] = 1;
    node_.create(kind::environment, env);
  }
  if (serving_.empty() || !plan.missing_environments.empty())
    for (const auto& env : node_.list(kind::environment))
      node_.update(kind::environment, name_of(env), [](json::object& stored) {
        object_at(stored, {"spec", "builder", "container"}) = {{"name", "builder"},
                                                               {"env", mirror_variables()}};
      });
}

std::vector<spec_object> dev_session::build_objects(const project_file& file, project& plan) {
  std::vector<spec_object> objects;
  std::map<std::string, json::object> packages; // By their names in the plan.
  for (const auto& [name, planned] : plan.packages) {
    auto [archive, environment] = code_.prepare(plan, name);
    auto package = planned.object;
    auto& spec = object_at(package.object, {"spec"});
    spec = {{"environment", spec.at("environment")}, {"deployment", std::move(archive)}};
    if (environment) {
      object_at(spec, {"environment"})["name"] = name_of(*environment);
      if (spec_object one{kind::environment, {std::move(*environment), file.name}};
          !has_namesake(objects, one))
        objects.push_back(std::move(one));
    }
    name_by_content(package.object);
    packages[name] = package.object;
    objects.push_back({kind::package, std::move(package)});
  }

  const auto local = fs::is_regular_file(file.folder / ".env") ? read_env_file(file.folder / ".env")
                                                               : string_map{};
  for (auto& [source, triggers, summary] : plan.functions) {
    auto& function = source.object;
    object_at(function, {"metadata", "annotations"})[title_annotation] = name_of(function);
    auto& spec = object_at(function, {"spec"});
    const auto& package = packages.at(text_at(spec, {"package", "packageref", "name"}));
    object_at(spec, {"package", "packageref"})["name"] = name_of(package);
    spec["environment"] = value_at(package, {"spec", "environment"});
    store_local_variables(local, spec);
    // Its state must outlast a reload.
    if (value_at(spec, {"state"}).is_object()) {
      object_at(spec, {"state"}).emplace("keyspace", name_of(function));
      object_at(function, {"metadata", "annotations"})[retain_state_annotation] = "true";
    }
    // Keys and runs belong to a function's name, so such a function is updated in its place.
    const auto name = takes_turns(function) ? name_of(function) : name_by_content(function);
    objects.push_back({kind::function, source});
    for (auto& trigger : triggers) {
      object_at(trigger.source.object, {"spec", "functionref"})["name"] = name;
      objects.push_back(trigger);
    }
  }
  return objects;
}

void dev_session::apply(const std::vector<spec_object>& objects, bool deletes) const {
  auto specs = empty_specs("dev", "troupe-dev");
  specs.objects = objects;
  auto options = options_for_projects();
  options.deletes = deletes;
  options.is_quiet = options.keeps_state = true;
  spec_application{options, node_, std::move(specs)}.carry_out();
}

void dev_session::announce(const project& plan, duration took) {
  std::string news;
  const auto router = find_router(node_);
  for (const auto& [source, triggers, summary] : plan.functions) {
    const auto title = text_at(source.object, {"metadata", "annotations", title_annotation});
    news += fmt::format("{}: {}\n", title, summary);
    for (const auto& [what, trigger] : triggers)
      if (what == kind::http_trigger)
        news += fmt::format("{} serves at {}\n", title, url_of(trigger.object, router));
    if (const auto name = name_of(source.object); !logs_.contains(name))
      logs_.emplace(name, followed_log{plan.functions.size() > 1 ? title + " | " : "",
                                       open_log(node_, name, "follow=true")});
  }
  if (news == announced_)
    return say("Reloaded in " + rounded_time(in_milliseconds(took)));
  say(news + "Watching for changes. Ctrl-C stops.");
  announced_ = std::move(news);
}

void dev_session::print_logs() {
  for (auto& [name, log] : logs_)
    while (log.lines.has_line(0s)) {
      const auto line = log.lines.read_line(max_line_bytes);
      if (!line)
        break;
      say(log.label + text_at(json_or_null(*line), {"text"}));
    }
}

void dev_session::delete_retired() {
  if (steady_clock::now() < delete_at_)
    return;
  delete_at_ = never;
  for (const auto& [what, source] : retired_)
    if (what == kind::function && !has_namesake(serving_, {what, source}) &&
        has_waiting_calls(node_, name_of(source.object)))
      delete_at_ = steady_clock::now() + deletion_delay;
  if (delete_at_ != never)
    return;
  apply(serving_, true);
  retired_.clear();
  auto names = names_of(serving_);
  for (const auto& one : serving_)
    names.insert(text_at(one.source.object, {"metadata", "annotations", title_annotation}));
  std::erase_if(logs_, [&](const auto& log) { return !names.contains(log.first); });
}

} // namespace troupe::cli
