#include "cli/dumps/fission.hpp"

#include "base/url.hpp"
#include "cli/dumps/legacy.hpp"
#include "k8s/client/port_forward.hpp"
#include "k8s/installation.hpp"
#include "k8s/node_pods.hpp"
#include "net/auth/fission_signature.hpp"
#include "net/blocking/download.hpp"
#include "resources/archive_url.hpp"

#include <re2/re2.h>

#include <ctime>

namespace troupe::cli {

namespace {

constexpr duration answer_limit = 2min;
constexpr std::size_t max_answer_bytes = 1U << 30U;

std::string base_of(const std::string& url) {
  return (is_web_url(url) ? "" : "http://") + url.substr(0, url.find_last_not_of('/') + 1);
}

class controller {
public:
  explicit controller(const std::string& url) : url_{base_of(url)} {}

  /// Nothing if the controller has no such path.
  [[nodiscard]] std::optional<json::value> get(const std::string& path) const {
    try {
      auto response = net::request_url(url_ + path, {}, steady_clock::now() + answer_limit);
      const auto body = response.read_body(max_answer_bytes);
      if (response.head().status == 404)
        return std::nullopt;
      if (response.head().status != 200)
        refuse("it answered " + std::to_string(response.head().status) + ' ' +
               valid_utf8(trim(body).substr(0, 200)));
      return path == "/" ? json_or_null(body) : parse_json_cut_at(body, max_json_depth + 1);
    } catch (const error& problem) {
      refuse("cannot read " + shown_url(url_ + path) + ": " + problem.what());
    }
  }

  [[nodiscard]] json::array list(const std::string& path) const {
    return items_at(get(path).value_or(nullptr), {});
  }

  [[nodiscard]] cron_dialect dialect() const {
    constexpr int first_with_minutes = 18;
    int minor = 0;
    RE2::PartialMatch(json::serialize(get("/").value_or(nullptr)), R"("[Vv]ersion":"v?1\.(\d+))",
                      &minor);
    return minor >= first_with_minutes ? cron_dialect::minutes_first : cron_dialect::seconds_first;
  }

private:
  std::string url_;
};

void read_v2(const controller& api, snapshot& result) {
  const auto dialect = api.dialect();
  // Only packages and functions, which come first, are sure to be listed across namespaces.
  std::set<std::string> queries{""};
  for (const auto& [what, array, path] : legacy_collections) {
    std::map<object_key, json::object> found;
    for (const auto& query :
         what == kind::package || what == kind::function ? std::set<std::string>{""} : queries)
      for (const auto& object : api.list(std::string{"/v2/"}.append(path).append(query)))
        found[key_of(members_at(object, {}))] = members_at(object, {});
    for (const auto& [key, object] : found) {
      queries.insert("?namespace=" + percent_encode(key.ns));
      add_modernized(what, object, dialect, result);
    }
  }
}

void read_v1(const controller& api, snapshot& result) {
  json::object state;
  std::set<std::pair<std::string, std::string>> revisions;
  for (const auto& [what, array, path] : legacy_collections) {
    if (what == kind::package || what == kind::canary)
      continue;
    const auto objects = api.list(std::string{"/v1/"}.append(path));
    state[array] = objects;
    for (const auto& object : objects)
      if (what == kind::function)
        revisions.emplace(name_of(object), "");
      else if (!text_at(object, {"function", "uid"}).empty())
        revisions.emplace(text_at(object, {"function", "name"}),
                          text_at(object, {"function", "uid"}));
  }

  // A list omits the code, so get each revision. The current one is stored with an empty uid.
  json::array functions;
  std::set<std::pair<std::string, std::string>> current;
  for (const auto& [name, uid] : revisions) {
    auto function = api.get("/v1/functions/" + percent_encode(name) +
                            (uid.empty() ? "" : "?uid=" + percent_encode(uid)));
    if (!function || !function->is_object()) {
      report_loss("a revision of function '" + name + "', which the controller no longer has");
      continue;
    }
    if (uid.empty())
      current.emplace(name, text_at(*function, {"metadata", "uid"}));
    object_at(function->get_object(), {"metadata"})["uid"] = uid;
    if (uid.empty() || !current.contains({name, uid}))
      functions.push_back(std::move(*function));
  }
  state["functions"] = std::move(functions);
  for (auto& collection : state)
    for (auto& object : collection.value().as_array())
      if (current.contains(
              {text_at(object, {"function", "name"}), text_at(object, {"function", "uid"})}))
        object_at(object.as_object(), {"function"}).erase("uid");
  add_v1_state(state, result);
}

/// The name of Fission's storage pod, and the port behind its Service.
std::pair<object_key, std::uint16_t> find_storage_pod(const k8s::api_client& api) {
  const k8s::collection pods{"/api/v1", "pods", variable("FISSION_NAMESPACE"),
                             k8s::label_selector("application=fission-storage,!troupe/group")};
  for (const auto& stored : k8s::list_page(api, pods).objects)
    if (const auto pod = parse_json(stored.json); k8s::is_ready(pod)) {
      constexpr std::uint16_t usual_port = 8000;
      const auto port = k8s::port_of(pod, "http");
      return {stored.key, port != 0 ? port : usual_port};
    }
  refuse("found no ready pod of Fission's storage service; set FISSION_NAMESPACE, or "
         "FISSION_STORAGESVC_URL");
}

std::string signing_key(const k8s::api_client& api, const std::string& ns) {
  try {
    const auto secret = parse_json(api.fetch(
        {.target = k8s::collection_of(kind::secret).path_of({ns, "fission-internal-auth"})}));
    return base64_decode(text_at(secret, {"data", "secret"})).value_or("");
  } catch (const error& problem) {
    if (problem.code() != errc::not_found)
      throw;
    return "";
  }
}

net::client_request signed_get(const std::string& target, const std::string& key) {
  net::client_request request{.target = target};
  if (const auto now = std::time(nullptr); !key.empty())
    request.headers = {{std::string{net::fission_timestamp_header}, std::to_string(now)},
                       {std::string{net::fission_signature_header},
                        net::fission_signature(key, {"GET", target, sha256{}.hex(), now})}};
  return request;
}

} // namespace

storage_reader fission_storage(const arguments& args) {
  return [&args](const std::string& target) {
    const auto direct = variable("FISSION_STORAGESVC_URL");
    auto key = variable("FISSION_INTERNAL_AUTH_SECRET");
    const auto context =
        args.has("kube-context") ? args.text("kube-context") : variable("TROUPE_KUBE_CONTEXT");
    const auto cluster = [&] {
      return k8s::api_client{k8s::find_cluster(args.text("kubeconfig"), context)};
    };
    if (!direct.empty()) {
      if (const auto ns = variable("FISSION_NAMESPACE"); key.empty() && !ns.empty())
        key = signing_key(cluster(), ns);
      return net::request_url(base_of(direct) + target, signed_get(target, key),
                              steady_clock::now() + answer_limit);
    }
    if (!client{args}.can().hold_foreign_objects)
      refuse("it is in a Fission's storage; set FISSION_STORAGESVC_URL");
    const auto api = cluster();
    const auto [pod, port] = find_storage_pod(api);
    return net::send_through(k8s::forward_port(api, pod, port, never),
                             signed_get(target, key.empty() ? signing_key(api, pod.ns) : key),
                             never);
  };
}

storage_reader storage_behind(const std::string& controller_url) {
  return [url = base_of(controller_url)](const std::string& target) {
    return net::request_url(url + "/proxy/storage" + target, {},
                            steady_clock::now() + answer_limit);
  };
}

void read_controller(const std::string& url, snapshot& result) {

  const controller api{url};
  const auto has_list = [&](const char* path) {
    const auto answer = api.get(path);
    return answer && (answer->is_array() || answer->is_null());
  };
  if (has_list("/v2/environments"))
    read_v2(api, result);
  else if (has_list("/v1/environments"))
    read_v1(api, result);
  else
    refuse(shown_url(base_of(url)) +
           " is not a Fission controller; for Fission 1.20 or newer, use --kube-context");
}

} // namespace troupe::cli
