#include "base/text.hpp"
#include "resources/quantity.hpp"
#include "resources/specs/readers.hpp"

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

/// No program starts in less, so a smaller amount is a slip such as `512m` for `512Mi`.
constexpr double least_memory = 1U << 20U;

std::string quantity_text(const field& json) {
  const auto text = json.json(); // A string or a number.
  return text.starts_with('"') ? json.text() : text;
}

/// The error text, or empty for a plausible amount of memory.
std::string error_in_memory(const field& json) {
  const auto count = json.present() ? parse_quantity(quantity_text(json)) : 0.0;
  if (!count)
    return "must be an amount of memory, such as 128Mi or 2Gi, with a capital letter";
  if (*count > 0 && *count < least_memory)
    return "is less than 1Mi, since a plain number counts bytes and 'm' thousandths of one; write "
           "an amount such as 128Mi or 2Gi";
  return "";
}

std::uint64_t read_bytes(const field& json) {
  constexpr double most = 1e18;
  const auto count = parse_quantity(quantity_text(json)).value_or(0);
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
  check_memory(resources);
  for (const auto* part : {"requests", "limits"})
    for (const auto& [name, amount] : resources[part].members())
      if (name != "memory")
        resources[part][name].ignored_if_set(
            "is not supported on one machine, which limits only memory");
  return read_bytes(resources["limits"]["memory"]);
}

void check_memory(const field& resources) {
  if (auto error_text = error_in_memory(resources["limits"]["memory"]); !error_text.empty())
    resources["limits"]["memory"].invalid(std::move(error_text));
  if (auto error_text = error_in_memory(resources["requests"]["memory"]); !error_text.empty())
    resources["requests"]["memory"].ignored_if_set(std::move(error_text));
}

void check_pod_memory(const field& resources, const field& pod) {
  check_memory(resources);
  for (const auto& container : pod["containers"].items())
    check_memory(container["resources"]);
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
