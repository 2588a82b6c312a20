#include "cli/target.hpp"

#include "k8s/client/port_forward.hpp"
#include "k8s/node_pods.hpp"
#include "local/data_dir.hpp"
#include "messages/text.hpp"
#include "net/io/sockets.hpp"

#include <cerrno>
#include <cstdlib>

namespace troupe::cli {

namespace {

constexpr std::size_t max_response_bytes = 1U << 30U;

class node_target final : public target {
public:
  node_target(listener_client admin, std::string token)
      : admin_{std::move(admin)}, token_{std::move(token)} {}

  [[nodiscard]] platform where() const override { return platform::machine; }
  [[nodiscard]] std::string default_namespace() const override { return "default"; }

  net::http_stream ask_api(net::client_request request, time_point deadline) override {
    return ask_node(std::move(request), deadline);
  }

  net::http_stream ask_node(net::client_request request, time_point deadline) override {
    request.headers.emplace_back("Authorization", "Bearer " + token_);
    return admin_.send(request, deadline);
  }

  [[nodiscard]] std::string admin_url() const override { return admin_.url(); }
  std::string admin_token() override { return token_; }
  std::unique_ptr<net::byte_stream> connect_to_node(time_point deadline) override {
    return admin_.connect(deadline);
  }

  std::string finish(net::http_stream response) override {
    return response.read_body(max_response_bytes);
  }

  [[nodiscard]] error refusal_of(int status, const std::string& body) const override {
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
};

class cluster_target final : public target {
public:
  explicit cluster_target(const k8s::cluster_config& config) : ns_{config.ns}, api_{config} {}

  [[nodiscard]] platform where() const override { return platform::cluster; }
  [[nodiscard]] std::string default_namespace() const override { return ns_; }

  net::http_stream ask_api(net::client_request request, time_point deadline) override {
    return api_.send(std::move(request), deadline);
  }

  net::http_stream ask_node(net::client_request request, time_point deadline) override {
    request.headers.emplace_back("Authorization", "Bearer " + admin_token());
    return net::send_request(connect_to_node(deadline), "localhost", request);
  }

  [[nodiscard]] std::string admin_url() const override { return ""; }
  std::string admin_token() override { return node().admin_token; }

  std::unique_ptr<net::byte_stream> connect_to_node(time_point deadline) override {
    try {
      return k8s::forward_port(api_, node().key, node().admin_port, deadline);
    } catch (const error&) {
      node_.reset(); // A command that goes on finds the pod's successor.
      throw;
    }
  }

  std::string finish(net::http_stream response) override {
    return api_.finish(std::move(response));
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
                                       local::data_dir::read_admin_token(root));
}

std::unique_ptr<target> in_context(const std::string& name, const fs::path& kubeconfig = {}) {
  return std::make_unique<cluster_target>(k8s::find_cluster(kubeconfig, name));
}

} // namespace

listener_client::listener_client(std::string url, bool is_local)
    : url_{std::move(url)}, server_{url_}, addresses_{net::resolve(server_.authority)} {
  if (const auto file = variable("TROUPE_CA"); server_.is_tls)
    tls_.emplace(
        net::tls_options{file.empty() || is_local ? "" : read_file(file), "", "", is_local});
}

std::unique_ptr<net::byte_stream> listener_client::connect(time_point deadline) const {
  auto connection = net::socket_stream::connect(addresses_, deadline);
  if (tls_)
    return tls_->secure(std::move(connection), server_.host);
  return connection;
}

net::http_stream listener_client::send(const net::client_request& request,
                                       time_point deadline) const {
  try {
    return net::send_request(connect(deadline), server_.authority, request);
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
  // It may have been filled from a file.
  return std::string{trim(without_bom(value != nullptr ? value : ""))};
}

} // namespace troupe::cli
