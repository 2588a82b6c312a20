#include "net/proxy/routing.hpp"

#include "messages/archive_url.hpp"
#include "messages/fission_signature.hpp"
#include "net/proxy/admin_access.hpp"
#include "net/proxy/cors.hpp"
#include "net/proxy/forwarding.hpp"
#include "net/proxy/gatekeeper.hpp"

namespace troupe::net {

namespace {

class router {
public:
  router(thread_context& context, const caller& from, exchange& client, request_target target,
         std::string& forwarded)
      : context_{context}, from_{from}, client_{client}, request_{client.request()},
        target_{target}, forwarded_{forwarded} {}

  destination route_public() {
    if (target_.path == "/router-healthz")
      return built_in({});
    if (target_.path == "/readyz")
      return built_in(readiness());
    if (is_login())
      return log_in();
    // Before the token, which a browser never sends with a preflight.
    if (const auto* policy = is_preflight(request_) ? policy_for_preflight() : nullptr)
      return preflight_answer(*policy, request_.find("Origin"));

    const auto [found, path_known] = match(method_bit(request_.method));
    if (found != nullptr && found->cors != nullptr)
      client_.replace_cors_headers(cors_headers(*found->cors, request_.find("Origin")));
    if (const auto& gate = context_.config.gate)
      if (auto refusal = gate->refusal_of(request_.find("Authorization"), wall_now()))
        return miss(std::move(*refusal));
    if (target_.path == "/_version")
      return built_in(version_answer());
    if (found == nullptr && target_.path == "/" && !path_known)
      return built_in({});
    if (found == nullptr)
      return miss(path_known ? method_not_allowed_answer() : not_found_answer());
    if (auto refusal = client_.refusal_of_size(request_.content_length.value_or(0))) {
      client_.close_afterwards();
      return miss(std::move(*refusal));
    }
    const auto& trigger = found->trigger->spec;
    trigger.path.capture(context_.path, context_.variables);
    const auto chosen = found->boards.size() == 1 ? 0 : found->pick(context_.random());
    if (!found->tallies.empty())
      client_.count_in(found->tallies[chosen]);
    return call(found->boards[chosen], forwarded_path(trigger, target_.path), trigger.path.text());
  }

  destination route_admin() {
    if (target_.path == "/healthz")
      return built_in({});
    if (target_.path == "/readyz")
      return built_in(readiness());
    if (is_preflight(request_))
      return preflight_answer({}, {});
    if (auto refusal = refusal_of_admin_request(request_, target_, context_.config.admin_token)) {
      if (target_.path != "/v1/archive" || request_.find(fission_signature_header).empty())
        return std::move(*refusal);
      // Fission's signature covers the body, so only the handler can check it.
      write_plain_request(request_, target_, forwarded_);
      append_header(forwarded_, unverified_header, "1");
      return to_api{};
    }
    if (target_.path == "/_version")
      return built_in(version_answer());
    if (is_login())
      return log_in();
    if (target_.path.starts_with(internal_prefix))
      return route_internal();
    write_plain_request(request_, target_, forwarded_);
    return to_api{};
  }

  /// Not by its path, in which a function of `default` and a namespace may have the same name.
  destination route_inside() {
    const auto& function = from_.inside->function;
    if (const auto& board = context_.routes.get().function(function))
      return call(board, strip_segments(target_.path, function.ns == "default" ? 2 : 3));
    return not_found_answer();
  }

private:
  [[nodiscard]] dispatch::route_match match(method_set methods) const {
    return context_.routes.get().match(target_.host, context_.path, methods);
  }

  [[nodiscard]] answer miss(answer refusal) const {
    context_.traffic.count_miss(refusal.status, request_.method);
    return refusal;
  }

  /// That of the route which the announced request would take, or else of any with this path.
  [[nodiscard]] const cors_policy* policy_for_preflight() const {
    const auto* route = match(method_bit(request_.find("Access-Control-Request-Method"))).found;
    if (route == nullptr)
      route = match(std::numeric_limits<method_set>::max()).found;
    return route != nullptr ? route->cors : nullptr;
  }

  [[nodiscard]] bool is_login() const {
    return context_.config.gate && target_.path == context_.config.gate->login_path();
  }

  destination log_in() {
    if (request_.method != "POST")
      return method_not_allowed_answer();
    if (request_.content_length.value_or(client_.body().size()) > gatekeeper::max_login_bytes)
      return text_answer(413, "a login must be at most " +
                                  std::to_string(gatekeeper::max_login_bytes) + " bytes");
    if (!client_.body_complete())
      return awaits_body{};
    return context_.config.gate->log_in(
        client_.body(),
        original_client(request_, from_.address, context_.config.clients.trusted_proxies),
        wall_now());
  }

  /// `/fission-function/NAMESPACE/NAME`, where the namespace `default` is left out.
  destination route_internal() {
    client_.replace_cors_headers("");
    const auto& table = context_.routes.get();
    const auto segments = context_.path.segments();
    const std::string first{segments[1]};
    if (segments.size() > 2 && first != "default")
      if (const auto& board = table.function({first, std::string{segments[2]}}))
        return call(board, strip_segments(target_.path, 3));
    if (const auto& board = table.function({"default", first}))
      return call(board, strip_segments(target_.path, 2));
    return not_found_answer();
  }

  destination call(const dispatch::board_ptr& board, std::string_view path,
                   std::string_view route = {}) {
    if (is_load_path(path))
      return not_found_answer();
    auto& id = client_.request_id();
    id = client_request_id(request_);
    if (id.empty())
      append_uuid(id, context_.random(), context_.random());
    write_function_request({request_, target_, path, context_.variables, id, from_.address,
                            from_.is_admin, from_.is_trusted_proxy, from_.is_secure},
                           forwarded_);
    return to_function{board, route};
  }

  [[nodiscard]] answer built_in(answer result) const {
    if (is_preflight(request_))
      return preflight_answer({}, {});
    if (request_.method == "GET" || request_.method == "HEAD" || request_.method == "OPTIONS")
      return result;
    return method_not_allowed_answer();
  }

  [[nodiscard]] answer readiness() const {
    return context_.is_leaving ? text_answer(503, "the node is shutting down") : answer{};
  }

  thread_context& context_;
  const caller& from_;
  exchange& client_;
  const message_head& request_;
  request_target target_;
  std::string& forwarded_;
};

} // namespace

destination route_request(thread_context& context, const caller& from, exchange& client,
                          std::string& forwarded) {
  if (client.request().target == "*" && client.request().method == "OPTIONS")
    return answer{};
  const auto target = split_target(client.request());
  if (!target) {
    client.close_afterwards();
    return text_answer(400, "400 Bad Request: the target must start with a slash");
  }
  if (!context.path.assign(target->path, !context.config.router.use_encoded_path))
    return text_answer(400, "400 Bad Request: the path has a malformed escape, or %00");
  context.variables.clear();
  forwarded.clear();
  router decide{context, from, client, *target, forwarded};
  if (from.inside)
    return decide.route_inside();
  return from.is_admin ? decide.route_admin() : decide.route_public();
}

} // namespace troupe::net
