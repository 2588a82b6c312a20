#include "actors/watcher/own_workers.hpp"

#include "base/text.hpp"
#include "resources/variables.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

/// Kubernetes' default.
constexpr duration container_grace = 30s;

bool is_text(const std::string& value) {
  return value.find('\0') == std::string::npos && valid_utf8(value) == value;
}

std::optional<obstacle> take_from(const file_set* origin, const variable_source& variable,
                                  string_map& values) {
  const std::string kind_name{info_of(variable.what).name};
  const auto subject = kind_name + " '" + variable.object + "'";
  const auto unless_optional = [&](const char* reason, const std::string& lack) {
    return variable.is_optional ? std::nullopt
                                : std::optional{obstacle{kind_name + reason, subject + lack}};
  };
  if (origin == nullptr)
    return unless_optional("NotFound", " does not exist");
  const auto& files = origin->spec.files;
  if (variable.key.empty()) {
    for (const auto& [key, content] : files)
      if (is_text(content))
        values[variable.name + key] = content;
    return std::nullopt;
  }
  const auto found = files.find(variable.key);
  if (found == files.end())
    return unless_optional("KeyNotFound", " has no key '" + variable.key + "'");
  if (!is_text(found->second))
    return obstacle{"InvalidSpec",
                    "the key '" + variable.key + "' of " + subject +
                        " is not text, so it cannot be a variable; read it as a file"};
  values[variable.name] = found->second;
  return std::nullopt;
}

std::optional<obstacle> check_sizes(const string_map& values) {
  std::size_t total = 0;
  for (const auto& [name, value] : values) {
    total += name.size() + value.size();
    if (name.size() + 1 + value.size() > max_variable_bytes)
      return obstacle{"InvalidSpec",
                      "the variable " + name + " exceeds 128 KiB; read it as a file"};
  }
  if (total > max_total_variable_bytes)
    return obstacle{"InvalidSpec", "the variables exceed 1 MiB in all; read some as files"};
  return std::nullopt;
}

} // namespace

std::optional<obstacle> resolve_variables(const worker_spec& worker, const file_set_finder& find,
                                          string_map& values) {
  for (const auto& variable : worker.variables) {
    if (variable.object.empty())
      values[variable.name] = expand_variables(variable.value, values);
    else if (auto lack = take_from(find(variable.what, variable.object).get(), variable, values))
      return lack;
    // Checked after each entry, since every expansion can multiply the size.
    if (auto excess = check_sizes(values))
      return excess;
  }
  return std::nullopt;
}

bool needs_own_workers(const resolved_function& function, bool is_own_runtime) {
  const auto& spec = function.source->spec;
  const auto& values = function.variables;
  return spec.runs_on != executor::poolmgr || (spec.worker && spec.worker->needs_own_start()) ||
         std::any_of(values.begin(), values.end(), [&](const auto& variable) {
           return !is_own_runtime || is_read_at_start(variable.first);
         });
}

void give_own_environment(resolved_function& function) {
  const auto& worker = *function.source->spec.worker;
  environment own;
  if (function.env) {
    own = *function.env;
  } else {
    own.meta.key.ns = function.meta().key.ns;
    own.meta.uid = function.meta().uid;
    own.spec.runtime.command = worker.command;
    own.spec.grace_period = container_grace;
  }
  own.spec.owner = function.source;
  own.spec.pool_size = 0;
  own.spec.runtime_digest = function.revision; // A keyed hash, so it reveals no secret.
  for (auto& [name, value] : std::exchange(function.variables, {}))
    own.spec.runtime.variables[name] = std::move(value);
  if (worker.memory_limit > 0)
    own.spec.runtime.memory_limit = worker.memory_limit;
  function.env = std::make_shared<const environment>(std::move(own));
}

} // namespace troupe::actors
