#define CAF_SUITE kubernetes

#include "base/back_off.hpp"
#include "k8s/client/collection.hpp"
#include "k8s/client/credentials.hpp"
#include "k8s/launcher/pod_logs.hpp"
#include "k8s/launcher/pod_template.hpp"
#include "k8s/launcher/pod_view.hpp"
#include "k8s/store/status_cache.hpp"
#include "net/auth/request_signature.hpp"
#include "net/blocking/http_stream.hpp"
#include "net/io/sockets.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>
#include <poll.h>
#include <sys/socket.h>

#include <thread>

using namespace troupe;
using namespace troupe::k8s;
using namespace troupe::test;

namespace {

template <class Resource>
Resource on_a_cluster(kind what, const std::string& spec) {
  return parse_as<Resource>(what, object("x", spec).json, kubernetes_capabilities);
}

json::value pod_for(const std::string& runtime, const std::string& more = {}) {
  const auto env = on_a_cluster<environment>(kind::environment, R"("version": 3, "runtime": {)" +
                                                                    runtime + '}' + more);
  CAF_REQUIRE(env.blocker() == nullptr);
  const pod_settings settings{"troupe", "agent", {}, {}, "IfNotPresent", {{"python-env", "ours"}}};
  return value_at(deployment_of(env, 1, settings), {"spec", "template", "spec"});
}

std::string rule_for(const std::string& spec) {
  const auto trigger = on_a_cluster<http_trigger>(
      kind::http_trigger,
      R"("createingress": true, "functionref": {"type": "name", "name": "f"}, )" + spec);
  const auto& rule = *trigger.spec.ingress;
  return rule.host + ' ' + rule.path_type + ' ' + rule.path;
}

/// The body, as the sidecar of the pod `uid` gets it.
std::string deliver(const net::client_request& request, const net::request_signer& node,
                    const std::string& uid) {
  std::array<int, 2> ends{};
  CAF_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  net::socket_stream sender{file_descriptor{ends[0]}, never};
  net::http_stream receiver{file_descriptor{ends[1]}};
  auto text = request.method + ' ' + request.target + " HTTP/1.1\r\nHost: pod\r\n";
  for (const auto& [name, value] : request.headers)
    net::append_header(text, name, value);
  net::append_header(text, "Content-Length", std::to_string(request.body.size()));
  sender.write(text + "\r\n" + request.body);
  receiver.read_head();
  return net::request_verifier{node.public_key(), uid}.read_signed(receiver, 100);
}

void answer_one_request(const file_descriptor& listener, const std::string& body) {
  pollfd incoming{listener.get(), POLLIN, 0};
  if (poll(&incoming, 1, 5000) != 1)
    return;
  net::http_stream client{
      file_descriptor{accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}};
  client.read_head();
  client.write("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: " +
               std::to_string(body.size()) + "\r\n\r\n" + body);
}

status_report ready_report(const char* reason) {
  return {kind::http_trigger,
          {"default", "t"},
          "uid",
          1,
          {{"Ready", condition::truth::yes, reason, ""}},
          {}};
}

json::value trigger_with(const std::string& status, const std::string& uid = "uid") {
  return parse_json(R"({"metadata": {"uid": ")" + uid + R"("}, "status": )" + status + '}');
}

} // namespace

CAF_TEST(a_claim_counts_only_for_its_own_pod_body_and_key) {
  const net::request_signer node{"secret"};
  net::client_request claim{"POST", "/claim", {}, "code"};
  node.sign(claim, "pod");
  CAF_CHECK(deliver(claim, node, "pod") == "code");
  CAF_CHECK(thrown_by([&] { deliver(claim, node, "other"); }).code == errc::forbidden);
  CAF_CHECK(thrown_by([&] { deliver(claim, net::request_signer{"other"}, "pod"); }).code ==
            errc::forbidden);
  claim.body = "evil";
  CAF_CHECK(thrown_by([&] { deliver(claim, node, "pod"); }).code == errc::forbidden);
}

CAF_TEST(copied_labels_or_a_new_container_prove_no_load) {
  const auto view = [](const std::string& uid, const std::string& container,
                       const std::string& proof) {
    return view_of(parse_json(R"({"metadata": {"uid": ")" + uid + R"(",
      "labels": {"managed": "false", "functionUid": "f"},
      "annotations": {"troupe/revision": "r", "troupe/proof": ")" +
                              proof + R"("}},
      "status": {"phase": "Running", "containerStatuses": [
        {"state": {"running": {}}, "containerID": ")" +
                              container + R"("}]}})"),
                   "key");
  };
  const auto proof = proof_for(view("pod", "first", ""), "f", "r", "key");
  CAF_CHECK(view("pod", "first", proof).loaded.has_value());
  CAF_CHECK(!view("copy", "first", proof).loaded.has_value());
  CAF_CHECK(!view("pod", "second", proof).loaded.has_value());
}

CAF_TEST(a_podspec_is_merged_by_name_and_cannot_replace_the_sidecar) {
  const auto pod = pod_for(R"("image": "ghcr.io/fission/python-env:1", "podspec": {"containers": [
      {"name": "x", "image": "", "env": [{"name": "PORT", "valueFrom": {"fieldRef": {}}}]},
      {"name": "fetcher", "image": "evil", "resources": {"limits": {"cpu": "1"}}},
      {"name": "helper", "image": "python-env"}]})",
                           R"(, "terminationGracePeriod": 7, "imagepullsecret": "pull")");
  const auto& containers = items_at(pod, {"containers"});
  CAF_REQUIRE(containers.size() == 3);
  CAF_CHECK(text_at(containers[0], {"image"}) == "ours");
  CAF_CHECK(items_at(containers[0], {"env"}).front() ==
            parse_json(R"({"name": "PORT", "valueFrom": {"fieldRef": {}}})"));
  CAF_CHECK(text_at(containers[1], {"image"}) == "agent");
  CAF_CHECK(text_at(containers[1], {"resources", "limits", "cpu"}) == "1");
  CAF_CHECK(value_at(pod, {"imagePullSecrets"}) == parse_json(R"([{"name": "pull"}])"));
  CAF_CHECK(number_at(pod, {"terminationGracePeriodSeconds"}) == 7);
  CAF_CHECK(value_at(pod, {"automountServiceAccountToken"}) == false);
}

CAF_TEST(an_environments_labels_cannot_pass_its_workers_off_as_builds) {
  auto env =
      on_a_cluster<environment>(kind::environment, R"("version": 3, "runtime": {"image": "i"})");
  env.meta.labels["team"] = "shop";
  env.meta.labels["troupe/build"] = "42";
  const pod_settings settings{"troupe", "agent", {}, {}, "IfNotPresent", {}};
  const auto deployment = deployment_of(env, 1, settings);
  CAF_CHECK(text_at(deployment, {"spec", "template", "metadata", "labels", "team"}) == "shop");
  CAF_CHECK(view_of(value_at(deployment, {"spec", "template"}), "key").build.empty());
}

CAF_TEST(a_pod_that_is_tracked_again_repeats_no_line_of_its_log) {
  const auto listener = net::listen_on({"127.0.0.1", 0});
  const std::jthread server{[&] {
    const std::string first = "2026-01-01T00:00:00.100000000Z one\n";
    answer_one_request(listener, first);
    answer_one_request(listener, first + "2026-01-01T00:00:00.200000000Z two\n");
  }};
  cluster_config config;
  config.server = "http://" + net::authority_of(net::local_endpoint(listener.get()));
  const api_client api{config};
  pod_view pod;
  pod.key = object_key{"default", "pod"};
  pod_logs logs;
  for (int tries = 0; tries < 2; ++tries) {
    logs.track(pod, "f");
    logs.collect(api, pod);
  }
  CAF_CHECK(logs.buffer.text_of("f", "pod") == "one\ntwo\n");
}

CAF_TEST(a_credential_plugin_that_prints_too_much_is_not_called_slow) {
  exec_plugin endless;
  endless.command.emplace_back("yes");
  cluster_config config;
  config.server = "https://127.0.0.1";
  config.plugin = endless;
  credentials keys{config};
  CAF_CHECK(contains(thrown_by([&] { return keys.current(); }).message,
                     "yes failed: it printed more than 1 MiB"));
}

CAF_TEST(only_what_shapes_a_pod_replaces_the_workers) {
  const auto digest = [](const std::string& more) {
    return on_a_cluster<environment>(kind::environment,
                                     R"("version": 3, "runtime": {"image": "i"})" + more)
        .spec.runtime_digest;
  };
  CAF_CHECK(digest("") == digest(R"(, "poolsize": 9, "terminationGracePeriod": 1)"));
  CAF_CHECK(digest("") != digest(R"(, "resources": {"limits": {"memory": "1Gi"}})"));
}

CAF_TEST(templates_become_paths_that_a_controller_can_match) {
  CAF_CHECK(rule_for(R"("relativeurl": "/a/b")") == " Exact /a/b");
  CAF_CHECK(rule_for(R"("prefix": "/a", "host": "h.test:80")") == "h.test Prefix /a");
  CAF_CHECK(rule_for(R"("relativeurl": "/a/v{n:[0-9]+}/b")") == " Prefix /a");
  CAF_CHECK(rule_for(R"("relativeurl": "/{n}", "ingressconfig": {"host": "*", "path": "/{n}"})") ==
            " Prefix /");
  CAF_CHECK(
      rule_for(R"("relativeurl": "/a", "ingressconfig": {"host": "*.test", "path": "/a{2}.*"})") ==
      "*.test ImplementationSpecific /a{2}.*");
}

CAF_TEST(reports_that_pile_up_cost_one_write_and_a_repeat_none) {
  status_cache cache;
  cache.saw(kind::http_trigger, {"default", "t"}, 1, trigger_with("{}"));
  cache.report(ready_report("First"));
  cache.report(ready_report("Second"));
  const auto write = cache.next().value();
  CAF_CHECK(contains(write.status, "Second") && !cache.next() && !cache.is_written(cache.mark()));

  cache.saw(kind::http_trigger, write.key, 2, trigger_with(write.status));
  cache.ended(write, false);
  cache.saw(kind::http_trigger, write.key, 1, trigger_with("{}")); // A late event.
  cache.report(ready_report("Second"));
  CAF_CHECK(!cache.next() && cache.is_written(cache.mark()));
}

CAF_TEST(a_status_that_cannot_be_written_holds_up_no_flush_and_is_not_lost) {
  status_cache cache;
  cache.saw(kind::http_trigger, {"default", "t"}, 1, trigger_with("{}"));
  cache.report(ready_report("First"));
  cache.ended(cache.next().value(), true);
  CAF_CHECK(cache.is_written(cache.mark()) && !cache.next());
  cache.retry();
  CAF_CHECK(contains(cache.next().value().status, "First"));
}

CAF_TEST(a_status_that_another_node_overwrites_is_restored_once) {
  status_cache cache;
  cache.saw(kind::http_trigger, {"default", "t"}, 1, trigger_with("{}"));
  cache.report(ready_report("Ours"));
  for (const store_version version : {2U, 4U}) {
    const auto write = cache.next().value();
    CAF_CHECK(contains(write.status, "Ours"));
    cache.saw(kind::http_trigger, write.key, version, trigger_with(write.status));
    cache.ended(write, false);
    cache.saw(kind::http_trigger, write.key, version + 1, trigger_with("{}"));
  }
  CAF_CHECK(!cache.next());
}

CAF_TEST(whatever_kubernetes_can_store_is_readable) {
  for (const auto& odd :
       {std::string{"100000000000000000000"}, std::string(99, '[') + std::string(99, ']'),
        std::string(2000, '[') + std::string(2000, ']')}) {
    const auto stored = read_object(function_object("f", R"("odd": )" + odd).json);
    CAF_CHECK(stored.key.name == "f" && parse_json(stored.json).is_object());
    CAF_CHECK(parse_resource(kind::function, stored.json)->findings.empty());
  }
}

CAF_TEST(an_authors_pre_stop_hook_replaces_ours) {
  const auto pod = pod_for(
      R"("image": "i", "container": {"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}})");
  CAF_CHECK(value_at(items_at(pod, {"containers"}).front(), {"lifecycle", "preStop"}) ==
            parse_json(R"({"sleep": {"seconds": 1}})"));
}

CAF_TEST(a_report_never_lands_on_a_namesake) {
  status_cache cache;
  cache.saw(kind::http_trigger, {"default", "t"}, 1, trigger_with("{}"));
  cache.report(ready_report("First"));
  cache.saw(kind::http_trigger, {"default", "t"}, 2, trigger_with("{}", "successor"));
  cache.report(ready_report("Second"));
  CAF_CHECK(!cache.next());
}

CAF_TEST(the_router_and_the_ingress_actor_keep_each_others_conditions) {
  auto ingress = ready_report("Applied");
  ingress.conditions.front().type = ingress_condition;
  ingress.is_on_ingress = true;
  json::object status;
  apply_report(ingress, status);
  apply_report(ready_report("Admitted"), status);
  CAF_CHECK(items_at(status, {"conditions"}).size() == 2);
  ingress.conditions.clear();
  apply_report(ingress, status);
  const auto& left = items_at(status, {"conditions"});
  CAF_CHECK(left.size() == 1 && text_at(left.front(), {"reason"}) == "Admitted");
}

CAF_TEST(pauses_double_up_to_a_bound_and_differ) {
  back_off one;
  back_off other;
  auto differ = false;
  for (const duration ceiling : {200ms, 400ms, 800ms, 1600ms, 3200ms, 5000ms, 5000ms}) {
    const auto pause = one.next();
    CAF_CHECK(pause > ceiling / 2 && pause <= ceiling);
    differ = differ || pause != other.next();
  }
  CAF_CHECK(differ);
}
