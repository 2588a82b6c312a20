#include "messages/quantity.hpp"
#include "messages/specs/readers.hpp"
#include "messages/text.hpp"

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

std::uint64_t read_bytes(const field& json) {
  if (!json.present())
    return 0;
  auto text = json.json(); // A string or a number.
  if (text.starts_with('"'))
    text = json.text();
  const auto count = parse_quantity(text);
  if (!count) {
    json.invalid("must be an amount of memory, such as 128Mi");
    return 0;
  }
  constexpr double most = 1e18;
  return static_cast<std::uint64_t>(std::min(std::ceil(*count), most));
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
