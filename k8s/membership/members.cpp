#include "k8s/membership/members.hpp"

#include "k8s/node_pods.hpp"

namespace troupe::k8s {

member member_of(const json::value& pod) {
  member node{text_at(pod, {"metadata", "name"}),
              {text_at(pod, {"status", "podIP"}), port_of(pod, "link")},
              roles_of(pod)};
  for (const auto& container : items_at(pod, {"status", "containerStatuses"}))
    if (text_at(container, {"name"}) == "node")
      node.is_running = text_at(pod, {"status", "phase"}) == "Running" &&
                        value_at(container, {"state", "running"}).is_object();
  node.is_ready = is_ready(pod);
  for (const auto& condition : items_at(pod, {"status", "conditions"}))
    if (text_at(condition, {"type"}) == "Ready" && text_at(condition, {"status"}) == "False")
      node.unready_since =
          steady_clock::now() - age_of(text_at(condition, {"lastTransitionTime"})).value_or(0s);
  return node;
}

member_list::member_list(const installation& ours, listener tell)
    : pods_{node_pods(ours.own_namespace, ours.name)}, tell_{std::move(tell)} {}

void member_list::follow(const api_client& api) {
  k8s::follow(api, pods_, [this](const std::vector<object_event>& events, bool is_complete) {
    const std::scoped_lock lock{mutex_};
    if (is_complete)
      members_.clear();
    const auto known_up_to = is_complete ? 0 : version_;
    version_ = known_up_to;
    for (const auto& [happened, pod] : events) {
      if (pod.version <= known_up_to)
        continue;
      version_ = std::max(version_, pod.version);
      if (happened == object_event::type::deleted)
        members_.erase(pod.key.name);
      else
        members_[pod.key.name] = member_of(parse_json(pod.json));
    }
    if (is_complete || !events.empty())
      publish();
  });
}

void member_list::catch_up(const api_client& api) {
  std::map<std::string, member> fresh;
  object_page page;
  do {
    page = list_page(api, pods_, page.continue_token);
    for (const auto& pod : page.objects)
      fresh[pod.key.name] = member_of(parse_json(pod.json));
  } while (!page.continue_token.empty());

  const std::scoped_lock lock{mutex_};
  if (page.version <= version_)
    return;
  version_ = page.version;
  members_ = std::move(fresh);
  publish();
}

void member_list::publish() const {
  std::vector<member> all;
  all.reserve(members_.size());
  for (const auto& [name, one] : members_)
    all.push_back(one);
  tell_(std::move(all));
}

} // namespace troupe::k8s
