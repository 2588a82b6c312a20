#include "k8s/launcher/build.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "k8s/client/collection.hpp"
#include "k8s/launcher/pod_parts.hpp"
#include "k8s/sidecar/build_workspace.hpp"
#include "workers/open_builds.hpp"

#include <algorithm>

namespace troupe::k8s {

namespace {

constexpr const char* builder_container = "builder";
constexpr duration storage_max_wait = 2min;
constexpr duration explanation_wait = 10s;
/// For the kubelet to try an image again, as after a registry's hiccup.
constexpr duration trouble_max_wait = 40s;
constexpr std::size_t max_answer_bytes = 1U << 20U;

json::object manifest_of(const run_build& order, const std::string& name,
                         const pod_settings& settings) {
  const auto& env = *order.env;
  const auto spec = parse_json(env.spec.json);
  const json::object shared{
      {"volumeMounts", json::array{named("packages", "mountPath", packages_folder)}}};
  auto builder = plain_container(builder_container, env.spec.builder.image, settings);
  builder["command"] = json::array{"/builder", packages_folder};
  // Our builder image then listens only on loopback, so no other pod can start a command.
  builder["env"] = json::array{
      named("BUILDER_LISTEN", "value", json::string{"127.0.0.1:" + std::to_string(builder_port)}),
      named("BUILD_CACHE", "value", cache_folder)};
  merge(builder, shared);
  merge(builder, members_at(spec, {"builder", "container"}));
  builder["name"] = builder_container;
  builder["terminationMessagePolicy"] = "File"; // Its log may hold its variables.
  auto sidecar_spec = sidecar(pod_ports::around(builder_port), settings);
  merge(sidecar_spec, shared);

  auto pod = plain_pod_spec(std::move(builder), std::move(sidecar_spec),
                            text_at(spec, {"imagepullsecret"}), settings);
  merge(pod, {{"volumes", json::array{named("packages", "emptyDir", json::object{})}}});
  merge_overrides(pod, members_at(spec, {"builder", "podspec"}));
  finish_pod_spec(pod, settings);
  pod["restartPolicy"] = "Never";
  pod["activeDeadlineSeconds"] = (order.timeout + 1min) / 1s; // In case no node is left to end it.

  auto metadata = inherited_metadata(env);
  auto labels = labels_for(env, settings);
  // With the environment's name, tools would take the pod for one of its workers.
  labels.erase("environmentName");
  merge(labels, {{build_label, order.id}, {"packageName", order.code->meta.key.name}});
  merge(metadata, {{"name", name},
                   {"ownerReferences", owned_by(kind::package, order.code->meta)},
                   {"labels", std::move(labels)},
                   {"annotations", json::object{{runtime_name_annotation, builder_container}}}});
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", pod}};
}

class build {
public:
  build(const build_tools& tools, const run_build& order, const net::wait_limit& limit)
      : tools_{tools}, api_{tools.api.until(limit.stop)}, order_{order}, limit_{limit} {
    const auto& package_key = order.code->meta.key;
    pod_.key = {package_key.ns, "builder-" + package_key.name.substr(0, 40) + '-' + order.id};
  }

  build_result run() {
    build_result result;
    try {
      start_pod();
      result.archive = build_and_store(result.log);
    } catch (const std::exception& thrown) {
      result.reason = workers::reason_for_failure(thrown, order_, limit_);
      if (limit_.stop->is_raised()) // After any other stop, nobody reads the result.
        result.reason = "the build's pod was deleted";
      else if (pod_.trouble && result.reason != pod_.trouble->why.message)
        result.reason += "; " + pod_.trouble->why.message;
    }
    if (!limit_.stop->is_raised())
      tools_.logs.collect(api_, pod_);
    tools_.logs.untrack(pod_.key.name);
    if (result.log.empty())
      result.log = tools_.logs.buffer.text_of(order_.code->meta.uid, pod_.key.name);
    return result;
  }

private:
  void start_pod() {
    const auto manifest = manifest_of(order_, pod_.key.name, tools_.pods);
    try {
      api_.persist([&] {
        check_time();
        tools_.calls.create("pods", pod_.key.ns, manifest, limit_.stop);
      });
    } catch (const error& refusal) {
      throw error{errc::load_failed, std::string{"the build's pod is refused: "} + refusal.what()};
    }
    auto give_up_at = never;
    follow_pod(limit_.deadline, [&] {
      const auto is_in_trouble = pod_.trouble && !pod_.trouble->is_worth_waiting;
      if (is_in_trouble)
        give_up_at =
            std::min({give_up_at, steady_clock::now() + trouble_max_wait, limit_.deadline});
      if (is_in_trouble && give_up_at <= steady_clock::now())
        throw error{errc::load_failed, pod_.trouble->why.message};
      if (has_ended())
        throw error{errc::load_failed, "the builder " + pod_.ending};
      return pod_.is_ready;
    });
    check_time();
    tools_.logs.track(pod_, order_.code->meta.uid);
  }

  std::string build_and_store(std::string& log) {
    json::object request{{"source", describe_transfer(order_.code->spec.build->source,
                                                      tools_.archives, storage_max_wait)},
                         {"command", join(order_.command, " ")},
                         {"keepArchive", order_.env->spec.runtime.keep_archive}};
    const auto cache = tools_.caches.find(order_);
    if (!cache.empty())
      request["cache"] = describe_transfer({cache}, tools_.archives, 0s);
    const auto outcome = parse_json(ask("/build", request));
    keep_cache(text_at(outcome, {"cacheDigest"}), cache);
    log = text_at(outcome, {"log"});
    if (value_at(outcome, {"fellSilent"}) == true)
      explain_silence(text_at(outcome, {"reason"}));
    auto digest = text_at(outcome, {"digest"});
    if (!is_sha256_hex(digest))
      throw error{errc::load_failed, text_at(outcome, {"reason"})};
    ask("/store", describe_transfer({digest}, tools_.archives, storage_max_wait));
    return digest;
  }

  void keep_cache(const std::string& digest, const std::string& stored) {
    if (!is_sha256_hex(digest))
      return;
    try {
      if (digest != stored)
        ask("/store", describe_transfer({digest}, tools_.archives, 0s));
      tools_.caches.keep(order_, digest);
    } catch (const error&) { // The next build can do without.
    }
  }

  std::string ask(const char* target, const json::object& body) {
    int status = 0;
    std::string answer;
    // A container runs a moment before its program listens.
    for (const auto until = steady_clock::now() + explanation_wait; status == 0;) {
      try {
        auto response = tools_.calls.ask(pod_, {"POST", target, {}, json::serialize(body)}, limit_);
        answer = response.read_body(max_answer_bytes);
        status = response.head().status;
      } catch (const error& broken) {
        if (broken.code() != errc::worker_lost || steady_clock::now() >= until || !api_.pause(50ms))
          explain_silence(std::string{"the build's sidecar gave no answer: "} + broken.what());
      }
    }
    if (status != 200)
      throw error{errc::load_failed, answer};
    return answer;
  }

  [[noreturn]] void explain_silence(const std::string& otherwise) {
    follow_pod(std::min(limit_.deadline, steady_clock::now() + explanation_wait),
               [this] { return has_ended(); });
    throw error{errc::load_failed, has_ended() ? "the builder " + pod_.ending : otherwise};
  }

  [[nodiscard]] bool has_ended() const {
    return pod_.is_terminating || pod_.is_finished || pod_.has_exited;
  }

  void check_time() const {
    if (limit_.stop->is_raised() || limit_.deadline <= steady_clock::now())
      throw error{errc::interrupted, "the build was stopped"};
  }

  /// Keeps `pod_` current until `is_enough` or the deadline.
  void follow_pod(time_point deadline, const std::function<bool()>& is_enough) {
    const collection one{"/api/v1", "pods", pod_.key.ns,
                         "fieldSelector=" + percent_encode("metadata.name=" + pod_.key.name)};
    const auto is_over = [&] { return is_enough() || deadline <= steady_clock::now(); };
    const auto see = [this](const stored_object& seen) {
      pod_ = view_of(parse_json(seen.json), "");
    };
    for (auto is_done = false; !is_done;) {
      try {
        const auto page = list_page(api_, one);
        if (page.objects.empty())
          throw error{errc::load_failed, "the build's pod was deleted"};
        see(page.objects.front());
        if (is_over())
          return;
        for (event_stream changes{api_, one, page.version}; !is_done && !changes.has_ended();
             is_done = is_over())
          for (const auto& event : changes.next(1s).events)
            see(event.object);
      } catch (const error& problem) {
        if (problem.code() != errc::unavailable && problem.code() != errc::history_expired)
          throw;
        is_done = !api_.pause(1s) || deadline <= steady_clock::now();
      }
    }
  }

  const build_tools& tools_;
  api_client api_;
  const run_build& order_;
  const net::wait_limit& limit_;
  pod_view pod_;
};

} // namespace

build_result build_in_pod(const build_tools& tools, const run_build& order,
                          const net::wait_limit& limit) {
  return build{tools, order, limit}.run();
}

} // namespace troupe::k8s
