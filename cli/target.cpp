#include "cli/target.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "k8s/client/port_forward.hpp"
#include "k8s/node_pods.hpp"
#include "local/data_dir.hpp"

#include "resources/credentials.hpp"
#include <cerrno>
#include <cstdlib>

namespace troupe::cli {

namespace {

net::http_client client_for(const std::string& url, bool is_local) {
  const server_url server{url};
  const auto file = server.is_tls && !is_local ? variable("TROUPE_CA") : "";
  return {
      server.text(),
      {.tls = {file.empty() ? "" : read_file(file), "", "", is_local}, .uses_proxy = !is_local}};
}

class node_target final : public target {
public:
  node_target(listener_client admin, std::string token, fs::path data_dir = {})
      : admin_{std::move(admin)}, token_{std::move(token)}, data_dir_{std::move(data_dir)} {}

  [[nodiscard]] capabilities can() const override { return machine_capabilities; }
  [[nodiscard]] std::string default_namespace() const override { return "default"; }

  net::http_response ask_api(net::client_request request, time_point deadline) override {
    return ask_node(std::move(request), deadline);
  }

  net::http_response ask_node(net::client_request request, time_point deadline) override {
    request.headers.emplace_back("Authorization", "Bearer " + token_);
    return admin_.send(request, deadline);
  }

  [[nodiscard]] std::string admin_url() const override { return admin_.url(); }
  [[nodiscard]] fs::path data_dir() const override { return data_dir_; }
  std::string admin_token() override { return token_; }
  std::unique_ptr<net::byte_stream> connect_to_node(time_point deadline) override {
    return admin_.connect(deadline);
  }

  [[nodiscard]] error refusal_of(int status, const std::string& body) const override {
    if (status == 401 && token_.starts_with(credential_prefix))
      return {errc::forbidden, text_at(json_or_null(body), {"message"})};
    if (status == 401)
      return {errc::forbidden,
              admin_.url() +
                  " refuses the token; it must be the one in the node's file admin-token"};
    if (!body.starts_with('{'))
      return {errc::bad_request, admin_.url() + " answered " + std::to_string(status) +
                                     "; is that the node's admin listener?"};
    return k8s::refusal_of(status, body);
  }

private:
  listener_client admin_;
  std::string token_;
  fs::path data_dir_;
};

class cluster_target final : public target {
public:
  explicit cluster_target(const k8s::cluster_config& config) : ns_{config.ns}, api_{config} {}

  [[nodiscard]] capabilities can() const override { return kubernetes_capabilities; }
  [[nodiscard]] std::string default_namespace() const override { return ns_; }

  net::http_response ask_api(net::client_request request, time_point deadline) override {
    return api_.send(std::move(request), deadline);
  }

  net::http_response ask_node(net::client_request request, time_point deadline) override {
    request.headers.emplace_back("Authorization", "Bearer " + admin_token());
    return net::send_through(connect_to_node(deadline), std::move(request), deadline);
  }

  [[nodiscard]] std::string admin_url() const override { return ""; }
  std::string admin_token() override { return node().admin_token; }

  std::unique_ptr<net::byte_stream> connect_to_node(time_point deadline) override {
    try {
      return k8s::forward_port(api_, node().key, node().admin_port, deadline);
    } catch (const error&) {
      node_.reset(); // The next request looks for the pod's successor.
      throw;
    }
  }

  [[nodiscard]] error refusal_of(int status, const std::string& body) const override {
    // Kubernetes answers with a Status for an unknown object, and with plain text for an unknown
    // kind.
    if (status == 404 && !body.starts_with('{'))
      return {errc::unsupported,
              "the cluster has no fission.io resources; install Troupe's chart first"};
    return k8s::refusal_of(status, body);
  }

private:
  const k8s::node_pod& node() {
    if (!node_)
      node_ = k8s::find_node(api_, variable("TROUPE_NAMESPACE"), ns_);
    return *node_;
  }

  std::string ns_;
  k8s::api_client api_;
  std::optional<k8s::node_pod> node_;
};

std::unique_ptr<target> at_server(const std::string& url) {
  if (url.empty())
    refuse("--server is empty");
  auto token = variable("TROUPE_TOKEN");
  if (token.empty())
    refuse(url + " needs the node's token in TROUPE_TOKEN; it is in its data folder's admin-token");
  return std::make_unique<node_target>(listener_client{url}, std::move(token));
}

std::unique_ptr<target> in_data_dir(const fs::path& root) {
  const auto node = local::data_dir::find_node(root);
  if (!node)
    refuse("no node is running in " + root.string() +
           "; start one with 'troupe serve', or name another with TROUPE_DATA_DIR, --server or "
           "--kube-context");
  return std::make_unique<node_target>(listener_client{node->admin_url, true},
                                       local::data_dir::read_admin_token(root), root);
}

std::unique_ptr<target> in_context(const std::string& name, const fs::path& kubeconfig = {}) {
  return std::make_unique<cluster_target>(k8s::find_cluster(kubeconfig, name));
}

} // namespace

listener_client::listener_client(std::string url, bool is_local)
    : url_{std::move(url)}, client_{client_for(url_, is_local)} {}

net::http_response listener_client::send(const net::client_request& request,
                                         time_point deadline) const {
  try {
    return client_.send(request, deadline);
  } catch (const error& problem) {
    if (problem.code() == errc::forbidden)
      throw error{errc::forbidden,
                  url_ + ": " + problem.what() + "; name its authority's file in TROUPE_CA"};
    if (problem.code() != errc::worker_lost && problem.code() != errc::unavailable)
      throw;
    throw error{errc::unavailable, "no answer from " + url_ + ": " + problem.what()};
  }
}

flags target_flags() {
  return {{"namespace,n", takes::text,
           "Namespace [$FISSION_DEFAULT_NAMESPACE, the context's, or default]"},
          {.names = "kube-context", .help = "A cluster in your kubeconfig [$TROUPE_KUBE_CONTEXT]"},
          {.names = "kubeconfig", .help = "Another one than $KUBECONFIG or ~/.kube/config"},
          {.names = "server", .help = "A node's admin URL [$TROUPE_SERVER]; needs $TROUPE_TOKEN"},
          {.names = "data-dir", .help = "A local node's data folder [$TROUPE_DATA_DIR]"},
          {"verbosity,v", takes::number, "0 hides warnings, 2 shows each request", "1"}};
}

std::unique_ptr<target> choose_target(const arguments& args) {
  if (args.has("server") && args.has("data-dir"))
    refuse("give either --server or --data-dir, not both");
  const auto names_cluster = args.has("kube-context") || args.has("kubeconfig");
  if (names_cluster && (args.has("server") || args.has("data-dir")))
    refuse("--kube-context and --kubeconfig cannot be combined with --server or --data-dir");
  if (names_cluster)
    return in_context(args.text("kube-context"), args.text("kubeconfig"));
  if (args.has("server"))
    return at_server(args.text("server"));
  if (args.has("data-dir"))
    return in_data_dir(args.text("data-dir"));

  if (const auto url = variable("TROUPE_SERVER"); !url.empty())
    return at_server(url);
  if (const auto context = variable("TROUPE_KUBE_CONTEXT"); !context.empty())
    return in_context(context);
  if (const auto root = variable("TROUPE_DATA_DIR"); !root.empty())
    return in_data_dir(root);
  if (std::string_view{program_invocation_short_name} == "fission")
    return in_context({});
  return in_data_dir(local::data_dir::default_root());
}

std::string variable(const char* name) {
  const auto* value = std::getenv(name);
  // The value may come from a file, with a byte order mark or a final newline.
  return std::string{trim(decode_text(value != nullptr ? value : ""))};
}

} // namespace troupe::cli
