#include "messages/specs/readers.hpp"
#include "messages/text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace troupe::specs {

namespace {

void forbid(const field& setting) {
  if (setting.has_content())
    setting.invalid("is not allowed in a function's pod");
}

/// The sidecar's volume holds its record of the claim, which a function must not erase.
void forbid_sidecar_volume(const field& volume) {
  if (volume["name"].text() == sidecar_volume)
    volume["name"].invalid("is reserved for the sidecar");
}

/// Kubernetes' notation, such as `128Mi`, `0.5G` or `1e9`.
std::uint64_t read_bytes(const field& json) {
  static const RE2 notation{R"("?([0-9.]+(?:[eE][-+]?[0-9]+)?)(?:([mkKMGTP])(i?))?"?)"};
  double count = 0;
  std::string prefix;
  std::string binary;
  if (!json.present())
    return 0;
  if (!RE2::FullMatch(json.json(), notation, &count, &prefix, &binary)) {
    json.invalid("must be an amount of memory, such as 128Mi");
    return 0;
  }
  if (prefix == "m")
    count /= 1000;
  else if (!prefix.empty())
    count *= std::pow(binary.empty() ? 1000 : 1024,
                      std::string_view{" KMGTP"}.find(to_upper(prefix.front())));
  constexpr double most = 1e18;
  return static_cast<std::uint64_t>(std::min(std::ceil(count), most));
}

} // namespace

std::string read_process_text(const field& json) {
  auto text = json.text();
  if (text.find('\0') != std::string::npos)
    json.invalid("must not hold a NUL character");
  return text;
}

std::string read_variable_name(const field& json) {
  auto name = read_process_text(json);
  if (name.find('=') != std::string::npos)
    json.invalid("must not hold '='");
  return name;
}

std::vector<std::string> read_command(const field& container) {
  std::vector<std::string> words;
  for (const auto& word : container["command"].items())
    words.push_back(read_process_text(word));
  if (!words.empty())
    for (const auto& word : container["args"].items())
      words.push_back(read_process_text(word));
  return words;
}

std::uint64_t read_machine_resources(const field& resources) {
  for (const auto* part : {"requests", "limits"})
    for (const auto& [name, amount] : resources[part].members())
      if (name != "memory")
        resources[part][name].ignored_if_set(
            "is not supported on one machine, which limits only memory");
  return read_bytes(resources["limits"]["memory"]);
}

void check_container_safety(const field& container) {
  for (const auto& mount : container["volumeMounts"].items())
    forbid_sidecar_volume(mount);
  const auto security = container["securityContext"];
  forbid(security["privileged"]);
  forbid(security["allowPrivilegeEscalation"]);
  for (const auto& capability : security["capabilities"]["add"].items())
    if (capability.text() != "NET_BIND_SERVICE")
      capability.invalid("only NET_BIND_SERVICE may be added");
}

void check_pod_safety(const field& pod) {
  for (const auto* key : {"hostNetwork", "hostPID", "hostIPC", "serviceAccountName",
                          "serviceAccount", "automountServiceAccountToken"})
    forbid(pod[key]);
  for (const auto& volume : pod["volumes"].items()) {
    forbid(volume["hostPath"]);
    forbid_sidecar_volume(volume);
    for (const auto& source : volume["projected"]["sources"].items())
      forbid(source["serviceAccountToken"]);
  }
  for (const auto* list : {"containers", "initContainers", "ephemeralContainers"})
    for (const auto& container : pod[list].items())
      check_container_safety(container);
}

void report_ignored_pod_spec(const field& pod, const char* reason) {
  for (const auto& [key, setting] : pod.members()) {
    if (key != "containers") {
      pod[key].ignored_if_set(reason);
      continue;
    }
    for (const auto& container : pod[key].items())
      for (const auto& [container_key, container_setting] : container.members())
        if (container_key != "name")
          container[container_key].ignored_if_set(reason);
  }
}

} // namespace troupe::specs
