#include "cli/client.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/objects/environments.hpp"
#include "cli/objects/references.hpp"
#include "cli/output.hpp"
#include "cli/specs/writer.hpp"
#include "k8s/client/api_client.hpp"
#include "resources/resources.hpp"
#include "resources/versions.hpp"

#include <iostream>

namespace troupe::cli {

namespace {

constexpr duration answer_limit = 2min;
constexpr std::size_t max_line_bytes = 16U << 20U;
constexpr int max_update_attempts = 20;

/// Without these fields a function would be called in the wrong way, or lose what it writes.
void refuse_if_pruned(kind what, const json::object& sent, const json::object& stored) {
  for (const std::string key : {"alias", "version"})
    if (value_at(sent, {"spec", "functionref", key}) !=
        value_at(stored, {"spec", "functionref", key}))
      throw error{errc::unsupported, missing_version_crds};
  for (const std::string key : {"handler", "volumes", "access", "rateLimit"})
    if (!value_at(sent, {"spec", key}).is_null() && value_at(stored, {"spec", key}).is_null())
      throw error{errc::unsupported, "the cluster's CRD for " + std::string{info_of(what).plural} +
                                         " drops spec." + key +
                                         "; apply Troupe's CRDs, as docs/migration.md explains"};
}

void show_warning(std::string_view header) {
  constexpr std::string_view code = "299 - ";
  constexpr std::string_view pruned = "unknown field ";
  const auto text = text_at(json_or_null(header.substr(std::min(code.size(), header.size()))), {});
  if (text.starts_with(pruned))
    warn("the cluster's CRD pruned the field " + text.substr(pruned.size()) +
         ", so it has no effect; apply Troupe's CRDs to keep it");
  else if (!text.empty())
    warn(text);
}

} // namespace

flags old_namespace_flag(const char* names) {
  return {{.names = names, .hidden = true}};
}

std::string given_namespace(const arguments& args) {
  // A function's or a package's own flag wins over that of its environment.
  for (const auto* name : {"namespace", "fnNamespace", "pkgNamespace", "envNamespace",
                           "triggerNamespace", "canaryNamespace"})
    if (!args.text(name).empty())
      return args.text(name);
  return variable("FISSION_DEFAULT_NAMESPACE");
}

client::client(const arguments& args)
    : ns_{given_namespace(args)}, verbosity_{static_cast<int>(args.number("verbosity"))} {
  if (args.is_on("spec") || args.is_on("dry")) {
    specs_ = std::make_shared<spec_writer>(args);
    return;
  }
  target_ = choose_target(args);
  if (ns_.empty())
    ns_ = target_->default_namespace();
}

client client::in(std::string ns) const {
  auto other = *this;
  other.ns_ = std::move(ns);
  return other;
}

client client::without_waiting() const {
  auto other = *this;
  other.waits_ = false;
  return other;
}

net::http_response client::send(net::client_request request, time_point deadline) const {
  if (verbosity_ > 1)
    std::cerr << request.method << ' ' << request.target << '\n';
  const auto is_api = request.target.starts_with("/api") || request.target == "/version";
  return is_api ? target_->ask_api(std::move(request), deadline)
                : target_->ask_node(std::move(request), deadline);
}

net::http_response client::open(net::client_request request, time_point deadline) const {
  const auto is_for_history = std::ranges::any_of(all_kinds(), [&](const kind_info& info) {
    return info.role == kind_role::history && request.target.starts_with(info.api_root()) &&
           request.target.find('/' + std::string{info.plural}) != std::string::npos;
  });
  auto response = send(std::move(request), deadline);
  const auto status = response.head().status;
  for (const auto& header : response.head().headers)
    if (equal_ignoring_case(header.name, "Warning"))
      show_warning(header.value);
  if (status < 300)
    return response;
  const auto body = response.read_body(k8s::max_response_bytes);
  const auto refusal = target_->refusal_of(status, body);
  if (!response.head().find("X-Troupe-Error").empty()) // The ledger's refusals are no `Status`.
    throw error{refusal.code(), text_at(json_or_null(body), {"error"})};
  const auto lacks_crd = is_for_history && refusal.code() == errc::unsupported;
  throw error{refusal.code(), lacks_crd ? missing_version_crds : refusal.what()};
}

json::value client::fetch(net::client_request request, duration max_wait) const {
  const auto deadline = request.stream_body ? never : steady_clock::now() + max_wait;
  return parse_json(open(std::move(request), deadline).read_body(k8s::max_response_bytes));
}

std::string client::path_of(kind what, bool all_namespaces) const {
  const auto& info = info_of(what);
  return std::string{info.api_root()} +
         (all_namespaces ? "" : "/namespaces/" + percent_encode(ns_)) + '/' +
         std::string{info.plural};
}

std::string client::path_of(kind what, const std::string& name) const {
  if (name.empty())
    refuse("the name of the " + std::string{info_of(what).name} + " is empty");
  return path_of(what) + '/' + percent_encode(name);
}

json::object client::get(kind what, const std::string& name) const {
  if (specs_)
    return specs_->get(what, {ns_, name});
  return fetch({.target = path_of(what, name)}).as_object();
}

std::optional<json::object> client::find(kind what, const std::string& name) const {
  try {
    return get(what, name);
  } catch (const error& problem) {
    if (problem.code() != errc::not_found)
      throw;
    return std::nullopt;
  }
}

bool client::knows(kind what) const {
  try {
    if (info_of(what).role == kind_role::history && !specs_ && can().hold_foreign_objects)
      (void)fetch({.target = path_of(what) + "?limit=1"});
    return true;
  } catch (const error& problem) {
    if (problem.code() != errc::unsupported && problem.code() != errc::forbidden)
      throw;
    return false;
  }
}

json::array client::list_visible(kind what) const {
  try {
    return list(what, true);
  } catch (const error& problem) {
    if (problem.code() != errc::forbidden)
      throw;
    return list(what);
  }
}

json::array client::list(kind what, bool all_namespaces, const std::string& label_selector) const {
  if (specs_)
    return specs_->list(what);
  const auto selector =
      label_selector.empty() ? "" : "&labelSelector=" + percent_encode(label_selector);
  json::array all;
  std::string continue_token;
  do {
    auto response = open({.target = path_of(what, all_namespaces) + "?limit=200&continue=" +
                                    percent_encode(continue_token) + selector},
                         steady_clock::now() + answer_limit);
    const auto page =
        parse_json_cut_at(response.read_body(k8s::max_response_bytes), max_json_depth + 2);
    const auto& items = items_at(page, {"items"});
    all.insert(all.end(), items.begin(), items.end());
    continue_token = text_at(page, {"metadata", "continue"});
  } while (!continue_token.empty());
  return all;
}

json::object client::draft(kind what, const std::string& name) const {
  return {{"apiVersion", info_of(what).api_version},
          {"kind", info_of(what).name},
          {"metadata", {{"name", name}, {"namespace", ns_}}}};
}

void client::check(kind what, const json::object& object) const {
  write(what, object, true);
}

json::object client::create(kind what, const json::object& object) const {
  return write(what, object, false);
}

json::object client::update(kind what, const std::string& name,
                            const std::function<void(json::object&)>& change, bool dry_run) const {
  for (int attempt = 1;; ++attempt) {
    auto object = get(what, name);
    change(object);
    try {
      return write(what, object, dry_run);
    } catch (const error& problem) {
      if (problem.code() != errc::conflict || attempt == max_update_attempts)
        throw;
    }
  }
}

void client::remove(kind what, const std::string& name) const {
  const auto last = fetch({"DELETE", path_of(what, name)});
  if (!can().confirm_writes)
    await_effect(what, name,
                 text_at(last, {"metadata", "deletionTimestamp"}).empty()
                     ? "0"
                     : text_at(last, {"metadata", "resourceVersion"}));
}

json::object client::send_object(kind what, const json::object& object, bool dry_run) const {
  // A CRD that drops the field would leave the route open, so that must show before the write.
  if (!dry_run && !can().confirm_writes && !value_at(object, {"spec", "access"}).is_null())
    send_object(what, object, true);
  const auto is_new = text_at(object, {"metadata", "resourceVersion"}).empty();
  const auto path = is_new ? path_of(what) : path_of(what, name_of(object));
  const auto* if_stored = !waits_ && can().confirm_writes ? "?wait=false" : "";
  const auto* query = dry_run ? "?dryRun=All" : if_stored;
  // A node's own API sends this warning itself, and Kubernetes does not.
  if (what == kind::environment && !can().confirm_writes)
    if (const auto remark = remark_on_runtime(*this, object); !remark.empty())
      warn("spec.runtime.image: " + remark);
  try {
    auto stored =
        fetch(k8s::with_json(is_new ? "POST" : "PUT", path + query, json::serialize(object)))
            .as_object();
    refuse_if_pruned(what, object, stored);
    return stored;
  } catch (const error& refusal) {
    // Add blank fields only after a refusal, so that with our CRDs an object stays as written.
    const auto padded = with_blanks(what, object);
    if (refusal.code() != errc::bad_request || can().confirm_writes || padded == object)
      throw;
    return send_object(what, padded, dry_run);
  }
}

json::object client::write(kind what, const json::object& object, bool dry_run) const {
  if (specs_)
    return specs_->write(what, object, dry_run);
  validate(what, object);
  auto stored = send_object(what, object, dry_run);
  // A node's own API has waited already.
  if (!dry_run && waits_ && !can().confirm_writes)
    await_effect(what, name_of(stored), text_at(stored, {"metadata", "resourceVersion"}));
  return stored;
}

void client::validate(kind what, const json::object& object) const {
  if (can().confirm_writes)
    return;
  const auto parsed = parse_resource(what, json::serialize(object), can());
  std::vector<std::string> error_texts;
  for (const auto& found : parsed->findings) {
    if (found.level == finding::severity::invalid)
      error_texts.push_back(found.text());
    else
      warn(found.text());
  }
  if (!error_texts.empty())
    refuse(std::string{info_of(what).name} + " \"" + name_of(object) +
           "\" is invalid: " + join(error_texts, "; "));
}

void client::await_effect(kind what, const std::string& name, const std::string& version) const {
  try {
    (void)fetch({.target = "/admin/sync?kind=" + std::string{info_of(what).plural} +
                           "&namespace=" + percent_encode(ns_) + "&name=" + percent_encode(name) +
                           "&version=" + percent_encode(version)});
  } catch (const error& problem) {
    warn(std::string{"the change is stored, but not confirmed: "} + problem.what());
  }
}

void for_each_line(net::http_response& response,
                   const std::function<bool(const json::value&)>& visit) {
  while (const auto line = response.read_line(max_line_bytes))
    if (!line->empty() && !visit(parse_json(*line)))
      return;
}

std::string name_of(const json::value& object) {
  return text_at(object, {"metadata", "name"});
}

std::string name_of(const json::object& object) {
  return text_at(object, {"metadata", "name"});
}

object_key key_of(const json::object& object) {
  return {text_at(object, {"metadata", "namespace"}), name_of(object)};
}

} // namespace troupe::cli
