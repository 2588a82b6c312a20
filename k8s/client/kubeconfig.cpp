#include "k8s/client/kubeconfig.hpp"

#include "base/text.hpp"
#include "net/io/sockets.hpp"

#include <yaml-cpp/yaml.h>

#include <cstdlib>

namespace troupe::k8s {

namespace {

constexpr std::string_view service_account = "/var/run/secrets/kubernetes.io/serviceaccount/";
constexpr std::uintmax_t max_file_bytes = 16U << 20U;

std::string variable(const char* name) {
  const auto* value = std::getenv(name);
  return value != nullptr ? value : "";
}

[[noreturn]] void refuse(const std::string& message) {
  throw error{errc::bad_request, message};
}

/// A mapping in one of the files. Paths in it are relative to that file.
struct section {
  YAML::Node node;
  fs::path file;

  [[nodiscard]] section operator[](const char* key) const {
    const auto child = node.IsMap() ? node[key] : YAML::Node{};
    return {child.IsDefined() ? child : YAML::Node{}, file};
  }

  [[nodiscard]] std::vector<section> items() const {
    std::vector<section> all;
    for (std::size_t i = 0; node.IsSequence() && i < node.size(); ++i)
      all.push_back({node[i], file});
    return all;
  }

  [[nodiscard]] std::string text() const { return node.IsScalar() ? node.Scalar() : ""; }
  [[nodiscard]] bool flag() const { return node.IsScalar() && node.as<bool>(false); }
  [[nodiscard]] fs::path path() const { return text().empty() ? "" : file.parent_path() / text(); }

  /// The content of `key-data`, or of the file that `key` names.
  [[nodiscard]] std::string content(const std::string& key) const {
    if (const auto data = (*this)[(key + "-data").c_str()].text(); !data.empty()) {
      auto bytes = base64_decode(trim(data));
      if (!bytes)
        refuse(file.string() + ": " + key + "-data is not base64");
      return std::move(*bytes);
    }
    const auto named = (*this)[key.c_str()].path();
    return named.empty() ? "" : read_file(named);
  }

  void refuse_any_of(std::initializer_list<const char*> keys, const char* way_out) const {
    for (const auto* key : keys)
      if (const auto found = (*this)[key]; !found.text().empty() || found.node.size() > 0)
        refuse(file.string() + ": " + key + " is not supported; " + way_out);
  }
};

section parse_file(const fs::path& file) {
  if (fs::is_regular_file(file) && fs::file_size(file) > max_file_bytes)
    refuse(file.string() + " is larger than 16 MiB, which no kubeconfig is");
  try {
    for (const auto& document : YAML::LoadAll(read_file(file)))
      if (!document.IsNull())
        return {document, fs::absolute(file)};
    return {};
  } catch (const YAML::Exception& problem) {
    refuse(file.string() + ", line " + std::to_string(problem.mark.line + 1) + ": " + problem.msg);
  }
}

/// Several files read as one, in which the first to define a name wins.
struct kubeconfig {
  std::vector<section> files;
  std::string shown;

  [[nodiscard]] section find(const std::string& what, const std::string& name) const {
    std::vector<std::string> known;
    for (const auto& file : files) {
      for (const auto& entry : file[(what + 's').c_str()].items()) {
        if (entry["name"].text() == name)
          return entry[what.c_str()];
        known.push_back(entry["name"].text());
      }
    }
    refuse("there is no " + what + " '" + name + "' in " + shown +
           (known.empty() ? "" : "; it has " + join(known, ", ")));
  }

  [[nodiscard]] std::string current_context() const {
    for (const auto& file : files)
      if (auto name = file["current-context"].text(); !name.empty())
        return name;
    refuse(shown + " has no current context; name one with --kube-context");
  }
};

exec_plugin read_plugin(const section& exec) {
  const auto command = exec["command"];
  if (command.text().empty())
    refuse(exec.file.string() + ": exec has no command");
  if (exec["interactiveMode"].text() == "Always")
    refuse(exec.file.string() + ": an exec plugin that must read the terminal is not supported");
  exec_plugin plugin;
  plugin.command = {command.text().find('/') == std::string::npos ? command.text()
                                                                  : command.path().string()};
  for (const auto& word : exec["args"].items())
    plugin.command.push_back(word.text());
  for (const auto& entry : exec["env"].items())
    plugin.variables[entry["name"].text()] = entry["value"].text();
  plugin.api_version = exec["apiVersion"].text();
  plugin.install_hint = exec["installHint"].text();
  plugin.wants_cluster_info = exec["provideClusterInfo"].flag();
  return plugin;
}

void read_user(const section& user, cluster_config& config) {
  user.refuse_any_of({"auth-provider", "username", "password"},
                     "use a token, a client certificate or an exec plugin");
  user.refuse_any_of({"as", "as-uid", "as-groups", "as-user-extra"}, "sign in as that user");
  config.token = trim(user["token"].text());
  config.token_file = user["tokenFile"].path();
  config.tls.certificate = user.content("client-certificate");
  config.tls.key = user.content("client-key");
  if (user["exec"].node.IsMap())
    config.plugin = read_plugin(user["exec"]);
}

cluster_config read_context(const kubeconfig& all, const std::string& name) {
  const auto context = all.find("context", name.empty() ? all.current_context() : name);
  const auto cluster = all.find("cluster", context["cluster"].text());
  cluster.refuse_any_of({"proxy-url"}, "reach the cluster directly, or through 'kubectl proxy'");
  cluster_config config;
  config.server = cluster["server"].text();
  if (config.server.empty())
    refuse(cluster.file.string() + ": the cluster '" + context["cluster"].text() +
           "' has no server");
  config.tls_name = cluster["tls-server-name"].text();
  config.tls.authorities = cluster.content("certificate-authority");
  config.tls.skips_verification = cluster["insecure-skip-tls-verify"].flag();
  if (const auto ns = context["namespace"].text(); !ns.empty())
    config.ns = ns;
  if (const auto user = context["user"].text(); !user.empty())
    read_user(all.find("user", user), config);
  return config;
}

cluster_config own_cluster() {
  const fs::path folder{service_account};
  const auto port = parse_integer<std::uint16_t>(variable("KUBERNETES_SERVICE_PORT"));
  cluster_config config;
  config.server =
      "https://" + net::authority_of({variable("KUBERNETES_SERVICE_HOST"), port.value_or(443)});
  config.tls.authorities = read_file(folder / "ca.crt");
  config.token_file = folder / "token";
  config.ns = trim(read_file(folder / "namespace"));
  return config;
}

} // namespace

bool is_in_pod() {
  std::error_code unreadable;
  return !variable("KUBERNETES_SERVICE_HOST").empty() &&
         fs::exists(fs::path{service_account} / "token", unreadable);
}

cluster_config find_cluster(const fs::path& file, const std::string& context) {
  if (!file.empty())
    return read_context({{parse_file(file)}, file}, context);
  kubeconfig all{{}, variable("KUBECONFIG")};
  if (all.shown.empty())
    all.shown = variable("HOME") + "/.kube/config";
  for (const auto path : split(all.shown, ':'))
    if (fs::exists(path))
      all.files.push_back(parse_file(path));
  if (!all.files.empty())
    return read_context(all, context);
  if (!is_in_pod() || !context.empty())
    refuse("there is no kubeconfig at " + all.shown + "; name one with KUBECONFIG");
  return own_cluster();
}

} // namespace troupe::k8s
