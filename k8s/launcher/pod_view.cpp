#include "k8s/launcher/pod_view.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"

#include <csignal>

namespace troupe::k8s {

namespace {

constexpr std::size_t max_printed_bytes = 1024;

const json::value& find_by(const json::array& items, std::string_view key, std::string_view value) {
  static const json::value none;
  const auto* found = std::find_if(items.begin(), items.end(), [&](const json::value& one) {
    return text_at(one, {key}) == value;
  });
  return found == items.end() ? none : *found;
}

const json::value& last_end_of(const json::value& container) {
  const auto& current = value_at(container, {"state", "terminated"});
  return current.is_null() ? value_at(container, {"lastState", "terminated"}) : current;
}

std::string describe_end(const json::value& end) {
  if (text_at(end, {"reason"}) == "OOMKilled")
    return "was killed for exceeding its memory limit (OOMKilled)";
  const auto message = text_at(end, {"message"});
  const auto printed = trim(message);
  if (text_at(end, {"reason"}) == "StartError")
    return "could not start: " + message;
  return "exited with status " + std::to_string(number_at(end, {"exitCode"})) +
         (printed.empty() ? "" : ", after printing: ") +
         valid_utf8(printed.substr(printed.size() - std::min(printed.size(), max_printed_bytes)));
}

std::string ending_of(const json::value& pod, const json::value& runtime) {
  const auto& end = last_end_of(runtime);
  const auto& disruption =
      find_by(items_at(pod, {"status", "conditions"}), "type", "DisruptionTarget");
  if (text_at(end, {"reason"}) == "OOMKilled")
    return describe_end(end);
  if (text_at(disruption, {"status"}) == "True")
    return "was evicted: " + text_at(disruption, {"message"});
  if (!text_at(pod, {"metadata", "deletionTimestamp"}).empty())
    return "was deleted";
  if (const auto why = text_at(pod, {"status", "message"}); !why.empty())
    return "failed: " + why;
  return end.is_null() ? "is gone" : describe_end(end);
}

std::optional<start_failed> trouble_of(const json::value& pod) {
  const auto& scheduling = find_by(items_at(pod, {"status", "conditions"}), "type", "PodScheduled");
  if (text_at(scheduling, {"reason"}) == "Unschedulable")
    return start_failed{
        {errc::load_failed, "its pods cannot be scheduled: " + text_at(scheduling, {"message"})},
        true};

  for (const auto* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const auto& container : items_at(pod, {"status", list})) {
      const auto reason = text_at(container, {"state", "waiting", "reason"});
      const auto detail = text_at(container, {"state", "waiting", "message"});
      const auto subject = "the container " + text_at(container, {"name"});
      std::string message;
      if (reason.find("Image") != std::string::npos)
        message = "cannot pull the image " + text_at(container, {"image"}) + ": " + detail;
      else if (reason.starts_with("CreateContainer") || reason == "RunContainerError")
        message.append(subject).append(" cannot start: ").append(detail);
      // A single exit may be bad luck, so only a repeated one is reported.
      else if (reason == "CrashLoopBackOff" ||
               (number_at(container, {"restartCount"}) > 0 &&
                value_at(container, {"ready"}) != true &&
                value_at(container, {"state", "terminated"}).is_object()))
        message = subject + ' ' + describe_end(last_end_of(container));
      if (!message.empty())
        return start_failed{{errc::load_failed, std::move(message)}};
    }
  }
  return std::nullopt;
}

} // namespace

pod_view view_of(const json::value& pod, std::string_view revision_key) {
  const auto& labels = value_at(pod, {"metadata", "labels"});
  const auto& notes = value_at(pod, {"metadata", "annotations"});
  pod_view view;
  view.key = {text_at(pod, {"metadata", "namespace"}), text_at(pod, {"metadata", "name"})};
  view.uid = text_at(pod, {"metadata", "uid"});
  view.pool = {view.key.ns, text_at(labels, {pool_label})};
  view.environment = text_at(labels, {"environmentName"});
  view.address = text_at(pod, {"status", "podIP"});
  view.runtime_name = text_at(notes, {runtime_name_annotation});
  view.is_taken = text_at(labels, {"managed"}) != "true";
  view.build = text_at(labels, {build_label});
  if (const auto port = parse_integer<std::uint16_t>(text_at(notes, {port_annotation})))
    view.ports = pod_ports::around(*port);
  for (const auto* owner : {"Function", "Environment"})
    view.is_standalone |=
        !find_by(items_at(pod, {"metadata", "ownerReferences"}), "kind", owner).is_null();
  const auto phase = text_at(pod, {"status", "phase"});
  view.is_finished = phase == "Failed" || phase == "Succeeded";
  view.is_terminating = !text_at(pod, {"metadata", "deletionTimestamp"}).empty();

  const auto& runtime =
      find_by(items_at(pod, {"status", "containerStatuses"}), "name", view.runtime_name);
  if (phase == "Running" && value_at(runtime, {"state", "running"}).is_object())
    view.container = text_at(runtime, {"containerID"});
  view.is_ready = !view.container.empty() && !view.address.empty() &&
                  text_at(find_by(items_at(pod, {"status", "conditions"}), "type", "Ready"),
                          {"status"}) == "True";
  if (const auto& asked = find_by(items_at(pod, {"spec", "containers"}), "name", view.runtime_name);
      text_at(asked, {"lifecycle", "preStop", "httpGet", "path"}) == "/drain")
    view.drain_time = std::chrono::seconds{
        static_cast<std::int32_t>(number_at(pod, {"spec", "terminationGracePeriodSeconds"}))};
  view.was_out_of_memory = text_at(last_end_of(runtime), {"reason"}) == "OOMKilled";
  const auto signal = number_at(last_end_of(runtime), {"exitCode"}) - 128;
  view.was_killed = !view.was_out_of_memory && (signal == SIGKILL || signal == SIGTERM);
  for (const auto& container : items_at(pod, {"status", "containerStatuses"}))
    view.has_exited |= value_at(container, {"state", "terminated"}).is_object();
  view.ending = ending_of(pod, runtime);
  view.trouble = trouble_of(pod);

  loaded_worker claimed{view.key.name,
                        {view.address, view.ports.runtime},
                        text_at(labels, {"functionUid"}),
                        text_at(notes, {revision_annotation})};
  if (view.is_taken && !view.container.empty() &&
      equal_secrets(text_at(notes, {proof_annotation}),
                    proof_for(view, claimed.function_uid, claimed.revision, revision_key)))
    view.loaded = std::move(claimed);
  return view;
}

std::string proof_for(const pod_view& pod, std::string_view function_uid, std::string_view revision,
                      std::string_view revision_key) {
  const auto facts = sha256{}.add_parts({pod.uid, pod.container, function_uid, revision}).hex();
  return hmac_sha256_hex(revision_key, "pod " + facts).substr(0, 32);
}

} // namespace troupe::k8s
