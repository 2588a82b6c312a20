#include "resources/kinds.hpp"

#include "resources/specs/readers.hpp"

#include <algorithm>
#include <array>

namespace troupe {

namespace {

using namespace specs;

template <auto Read>
std::shared_ptr<resource_base> parse(kind what, std::string_view json, capabilities can) {
  const auto result = std::make_shared<resource<decltype(Read(std::declval<spec_input>()))>>();
  read_object(what, json, can, *result, [&](const spec_input& from) { result->spec = Read(from); });
  return result;
}

constexpr std::string_view fission = "fission.io/v1";

constexpr std::array kinds{
    kind_info{kind::environment, "Environment", "environments", fission, kind_role::part,
              "environment,env", "environment", "env-", parse<read_environment>},
    kind_info{kind::package, "Package", "packages", fission, kind_role::part, "package,pkg",
              "package", "package-", parse<read_package>},
    kind_info{kind::secret, "Secret", "secrets", "v1", kind_role::part, "secret,secrets", "secret",
              "", parse<read_secret>},
    kind_info{kind::config_map, "ConfigMap", "configmaps", "v1", kind_role::part, "configmap,cm",
              "configmap", "", parse<read_config_map>},
    kind_info{kind::version, "FunctionVersion", "functionversions", fission, kind_role::history,
              "functionversion,fnver", "version", "", parse<read_version>},
    kind_info{kind::function, "Function", "functions", fission, kind_role::function, "function,fn",
              "function", "function-", parse<read_function>},
    kind_info{kind::alias, "FunctionAlias", "functionaliases", fission, kind_role::history,
              "alias,fnalias", "alias", "alias-", parse<read_alias>},
    kind_info{kind::http_trigger, "HTTPTrigger", "httptriggers", fission, kind_role::trigger,
              "httptrigger,ht,route", "HTTPTrigger", "route-", parse<read_trigger>},
    kind_info{kind::watch_trigger, "KubernetesWatchTrigger", "kuberneteswatchtriggers", fission,
              kind_role::trigger, "watch,w", "KubernetesWatchTrigger", "kubewatch-",
              parse<read_watch_trigger>},
    kind_info{kind::time_trigger, "TimeTrigger", "timetriggers", fission, kind_role::trigger,
              "timetrigger,tt,timer", "TimeTrigger", "timetrigger-", parse<read_time_trigger>},
    kind_info{kind::queue_trigger, "MessageQueueTrigger", "messagequeuetriggers", fission,
              kind_role::trigger, "mqtrigger,mqt", "MessageQueueTrigger", "mqtrigger-",
              parse<read_queue_trigger>},
    kind_info{kind::canary, "CanaryConfig", "canaryconfigs", fission, kind_role::trigger,
              "canary,canary-config", "CanaryConfig", "canary-", parse<read_canary>},
};

} // namespace

std::span<const kind_info> all_kinds() {
  return kinds;
}

const kind_info& info_of(kind id) {
  return *std::ranges::find(kinds, id, &kind_info::id);
}

const kind_info* find_kind(std::string_view kind_info::*column, std::string_view value) {
  const auto* found = std::ranges::find(kinds, value, column);
  return found == kinds.end() ? nullptr : found;
}

} // namespace troupe
