#include "k8s/launcher/pod_calls.hpp"

#include "base/back_off.hpp"
#include "k8s/client/collection.hpp"
#include "k8s/launcher/pod_template.hpp"
#include "workers/runtime_protocol.hpp"

#include <spdlog/spdlog.h>

namespace troupe::k8s {

namespace {

constexpr duration state_limit = 15s;
constexpr duration stamp_limit = 2s;
constexpr std::size_t max_answer_bytes = 1U << 20U;

std::string path_of(const pod_view& pod) {
  return collection{"/api/v1", "pods"}.path_of(pod.key);
}

json::object operation(const char* what, std::string_view path, json::value value) {
  return {{"op", what}, {"path", path}, {"value", std::move(value)}};
}

/// `key` as part of a JSON pointer.
std::string escaped(std::string_view key) {
  std::string text{key};
  if (const auto slash = text.find('/'); slash != std::string::npos)
    text.replace(slash, 1, "~1");
  return text;
}

} // namespace

net::http_response pod_calls::ask(const pod_view& pod, net::client_request request,
                                  const net::wait_limit& limit) const {
  signer_.sign(request, pod.uid);
  return net::http_client{endpoint{pod.address, pod.ports.sidecar}}.send(request, limit);
}

pod_state pod_calls::check_and_stamp(const pod_view& pod, const stop_ptr& stop) const {
  json::value state;
  try {
    auto answer = ask(pod, {.target = "/state"}, {steady_clock::now() + state_limit, stop});
    const auto body = answer.read_body(max_answer_bytes);
    if (answer.head().status != 200)
      throw error{errc::forbidden, body};
    state = parse_json(body);
  } catch (const error& problem) {
    throw error{errc::load_failed, "cannot ask a pod's sidecar on port " +
                                       std::to_string(pod.ports.sidecar) + " (" + problem.what() +
                                       "); see network policies"};
  }
  const auto listens = value_at(state, {"listening"}) == true;
  const auto serves = listens && value_at(state, {"loaded"}) == true;
  if (serves && pod.loaded && text_at(state, {"revision"}) == pod.loaded->revision) {
    stamp(pod, stop);
    return pod_state::as_labelled;
  }
  if (pod.loaded || !value_at(state, {"revision"}).is_null())
    return serves ? pod_state::serving_otherwise : pod_state::unusable;
  if (!listens)
    throw error{errc::load_failed,
                "the runtime does not listen on port " + std::to_string(pod.ports.runtime)};
  return pod_state::as_labelled;
}

/// Raises the pod's resourceVersion, so that a deletion which a paused predecessor was about to
/// send fails its precondition.
void pod_calls::stamp(const pod_view& pod, const stop_ptr& stop) const {
  if (term_number_ == 0)
    return;
  json::object change;
  object_at(change, {"metadata", "annotations"})[term_annotation] = std::to_string(term_number_);
  try {
    const auto api = api_.until(stop);
    (void)api
        .open(patch(patch_type::merge, path_of(pod), change), steady_clock::now() + stamp_limit)
        .read_body(max_response_bytes);
  } catch (const error& problem) {
    spdlog::warn("cannot stamp the pod {}: {}", pod.key.text(), problem.what());
  }
}

duration pod_calls::claim(const pod_view& pod, const resolved_function& function,
                          const stop_ptr& stop) const {
  auto status = claim_status::runtime_not_listening;
  std::string explanation;
  try {
    api_.require_role();
    auto answer = ask(pod, {"POST", "/claim", {}, write_claim(function, archives_, revision_key_)},
                      {never, stop});
    status = static_cast<claim_status>(answer.head().status);
    explanation = answer.read_body(max_answer_bytes);
  } catch (const error& broken) {
    throw error{errc::worker_lost,
                std::string{"the pod's sidecar gave no answer: "} + broken.what()};
  }
  switch (status) {
  case claim_status::loaded: // An older sidecar sends no fetch time.
    return 1us * number_at(json_or_null(explanation), {"fetchMicroseconds"});
  case claim_status::load_failed:
    throw error{errc::load_failed,
                workers::in_authors_terms(explanation, function, code_path_of(function))};
  case claim_status::runtime_fell_silent:
    throw error{errc::unavailable, "the runtime gave no valid answer to the load call"};
  case claim_status::runtime_not_listening:
    throw error{errc::worker_lost, "the runtime stopped listening before its load: " + explanation};
  default:
    throw error{errc::worker_lost, "the pod's sidecar refused the claim: " + explanation};
  }
}

void pod_calls::relabel(const pod_view& pod, const resolved_function& function,
                        const stop_ptr& stop) const {
  const auto& meta = function.meta();
  const auto proof = proof_for(pod, meta.uid, function.revision, revision_key_);
  // The new owner is part of the same write: until then, the pod would go with its Deployment.
  json::array steps{
      operation("test", "/metadata/uid", json::string{pod.uid}),
      operation("test", "/metadata/labels/managed", "true"),
      operation("add", "/metadata/ownerReferences", owner_of_pods(*function.env)),
      // Tracking who set which field is much of a write's cost, and nobody applies a pod.
      operation("add", "/metadata/managedFields", json::array(1, json::object{}))};
  const auto set = [&](const std::string& where, std::string_view key, std::string_view value) {
    steps.push_back(
        operation("add", "/metadata/" + where + '/' + escaped(key), json::string{value}));
  };
  set("labels", "managed", "false");
  set("labels", "functionName", meta.key.name);
  set("labels", "functionNamespace", meta.key.ns);
  set("labels", "functionUid", meta.uid);
  set("annotations", revision_annotation, function.revision);
  set("annotations", proof_annotation, proof);

  const auto api = api_.until(stop);
  auto request = patch(patch_type::json, path_of(pod) + "?fieldValidation=Ignore", steps);
  request.headers.emplace_back(
      "Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json");
  json::value result;
  try {
    api.persist([&] {
      try {
        result = parse_json(api.fetch(request));
      } catch (const error& problem) {
        if (problem.code() != errc::bad_request)
          throw;
        // A `test` operation failed, perhaps because of an earlier try whose answer was lost.
        result = parse_json(api.fetch({.target = path_of(pod)}));
      }
    });
  } catch (const error& problem) {
    throw error{problem.code() == errc::forbidden ? errc::load_failed : errc::worker_lost,
                problem.what()};
  }
  if (text_at(result, {"metadata", "annotations", proof_annotation}) != proof ||
      !text_at(result, {"metadata", "deletionTimestamp"}).empty())
    throw error{errc::worker_lost, "the pod left its pool before it could be taken"};
}

void pod_calls::create(const char* plural, const std::string& ns, const json::object& manifest,
                       const stop_ptr& stop) const {
  try {
    api_.until(stop).fetch(
        with_json("POST", collection{"/api/v1", plural, ns}.path(), json::serialize(manifest)));
  } catch (const error& problem) {
    if (problem.code() != errc::already_exists)
      throw;
  }
}

void pod_calls::remove(const pod_view& pod, bool at_once, const stop_ptr& stop) const {
  json::object options;
  if (at_once)
    options["gracePeriodSeconds"] = 1; // Zero would drop the object while its containers still run.
  const auto api = api_.until(stop);
  const auto attempt = [&] {
    // The version is read before the client checks our term, so it is older than any successor.
    const auto current = parse_json(api.fetch({.target = path_of(pod)}));
    if (text_at(current, {"metadata", "uid"}) != pod.uid)
      return;
    options["preconditions"] = {
        {"uid", pod.uid}, {"resourceVersion", text_at(current, {"metadata", "resourceVersion"})}};
    api.fetch(with_json("DELETE", path_of(pod), json::serialize(options)));
  };
  for (auto has_warned = false;;) {
    try {
      return api.persist(attempt);
    } catch (const error& problem) {
      if (problem.code() == errc::conflict)
        continue;
      if (problem.code() == errc::not_found || !api.pause(back_off::longest))
        return;
      if (!std::exchange(has_warned, true))
        spdlog::warn("cannot delete the pod {}: {}", pod.key.text(), problem.what());
    }
  }
}

} // namespace troupe::k8s
