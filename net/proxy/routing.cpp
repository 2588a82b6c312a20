#include "net/proxy/routing.hpp"

#include "messages/stored_calls.hpp"
#include "net/auth/fission_signature.hpp"
#include "net/proxy/admin_access.hpp"
#include "net/proxy/async_calls.hpp"
#include "net/proxy/authenticator.hpp"
#include "net/proxy/cors.hpp"
#include "net/proxy/function_access.hpp"
#include "net/proxy/mcp_access.hpp"
#include "net/proxy/other_readings.hpp"
#include "net/proxy/redirect.hpp"
#include "net/traces/tracer.hpp"
#include "resources/archive_url.hpp"

namespace troupe::net {

namespace {

constexpr std::string_view function_call_prefix = "/v1/call/";

bool is_for_ledger_data(std::string_view path) {
  return path == "/v1/state" || path.starts_with("/v1/state/") ||
         path.starts_with("/v1/eventing/topic/") || path.starts_with("/v1/turn/") ||
         path.starts_with("/v1/runs/");
}

bool is_workflow(const dispatch::slot_board& board) {
  const auto function = board.function();
  return function && function->source->spec.is_workflow();
}

/// The function that a request is for.
struct callee {
  std::string_view ns;
  std::string_view name; ///< May be qualified.
  const http_trigger* route = nullptr;
};

class router {
public:
  router(thread_context& context, const caller& from, http_call& client, request_target target,
         std::string& forwarded, time_point now)
      : context_{context}, table_{context.routes.get()}, from_{from}, client_{client},
        request_{client.request()}, target_{target},
        stored_method_{method_of_stored_call(request_, target)}, forwarded_{forwarded}, now_{now} {}

  destination route() {
    switch (from_.by) {
    case listener_kind::admin:
      return route_admin();
    case listener_kind::mcp:
      return to_api(admit_to_mcp(request_, target_, context_.config.mcp, table_));
    case listener_kind::functions:
      return route_from_function();
    case listener_kind::redirect:
      return redirect_answer(target_, context_.config.redirect);
    case listener_kind::routes:
    case listener_kind::ingress:
      break;
    }
    return route_public();
  }

private:
  destination route_public() {
    if (target_.path == "/router-healthz")
      return built_in(health());
    if (target_.path == "/readyz")
      return built_in(readiness());
    if (is_login())
      return log_in();
    // Preflights come before the token check, since a browser sends no token with them.
    if (const auto* policy = is_preflight(request_) ? policy_for_preflight() : nullptr)
      return preflight_answer(*policy, request_.find("Origin"));

    const auto [found, path_known] = match(method_bit(routed_method()));
    if (found != nullptr && found->cors != nullptr)
      client_.replace_cors_headers(cors_headers(*found->cors, request_.find("Origin")));
    const auto has_own_access =
        found != nullptr && found->trigger->spec.access && target_.path != "/_version";
    if (auto refusal = has_own_access ? std::nullopt : refusal_by_gate())
      return miss(std::move(*refusal));
    if (target_.path == "/_version")
      return built_in(version_answer());
    if (found == nullptr && target_.path == "/" && !path_known)
      return built_in({});
    if (found == nullptr)
      return miss(path_known ? method_not_allowed_answer() : not_found_answer());
    if (table_.has_guards() || (has_own_access && context_.config.gate))
      if (auto stop = pass_guards(*found))
        return std::move(*stop);
    if (auto refusal = client_.refusal_of_size(request_.content_length.value_or(0))) {
      client_.close_afterwards();
      return miss(std::move(*refusal));
    }
    const auto& trigger = found->trigger->spec;
    trigger.path.capture(context_.path, context_.variables);
    const auto& chosen = found->boards.pick(context_.random);
    auto where = call(chosen.board,
                      {found->trigger->meta.key.ns, trigger.functions[chosen.function].name,
                       found->trigger.get()},
                      {.pattern = trigger.path.text(),
                       .path = forwarded_path(trigger, target_.path),
                       .is_below_prefix = trigger.path.reach() != path_template::extent::exact});
    if (chosen.counter && (std::holds_alternative<to_function>(where) || is_turn_))
      client_.count_in(chosen.counter);
    return where;
  }

  destination route_from_function() {
    auto admitted = admit_function(request_, context_.config.function_key, table_);
    if (auto* refusal = std::get_if<answer>(&admitted))
      return std::move(*refusal);
    function_ = std::get<object_key>(std::move(admitted));
    who_ = {.name = "the function " + function_.text(), .namespaces = std::vector{function_.ns}};
    if (is_for_ledger_data(target_.path))
      return to_ledger(ledger_request::type::data, copy_of(request_, target_), {});
    if (!target_.path.starts_with(function_call_prefix))
      return ledger_refusal(404, "not_found", "there is no such path; see docs/module.md");
    const std::string name{context_.path.segments()[2]};
    const auto& board = table_.pick_board({{function_.ns, name}});
    if (!board)
      return ledger_refusal(404, "not_found",
                            "there is no function '" + name + "' in the namespace " + function_.ns);
    identity sender{function_.name, identity_of_function(function_.name)};
    append_header(sender.headers, depth_header, std::to_string(depth_after(request_)));
    identity_ = &sender;
    target_.host = "localhost"; // As in a trigger's call.
    return call(board, {function_.ns, name}, {.path = strip_segments(target_.path, 3)});
  }

  destination route_admin() {
    if (target_.path == "/healthz")
      return built_in(health());
    // Only the API looks at the disk, which may block.
    if (target_.path == "/readyz" && (is_stopping() || target_.query == "?exclude=disk" ||
                                      (request_.method != "GET" && request_.method != "HEAD")))
      return built_in(readiness());
    if (is_preflight(request_))
      return preflight_answer({}, {});
    auto admitted = admit_to_admin(request_, target_, context_.config.admin_token,
                                   context_.config.takes_api_tokens ? &table_ : nullptr);
    if (auto* refusal = std::get_if<answer>(&admitted)) {
      if (target_.path != "/v1/archive" || request_.find(fission_signature_header).empty())
        return std::move(*refusal);
      // Fission's signature covers the body, so only the handler can check it.
      write_plain_request(request_, target_, forwarded_);
      append_header(forwarded_, unverified_header, "1");
      return api_caller{.name = "Fission's signature"};
    }
    who_ = std::get<api_caller>(admitted);
    if (target_.path == "/_version")
      return built_in(version_answer());
    if (is_login())
      return log_in();
    if (target_.path.starts_with(call_prefix))
      return route_by_name(false);
    if (target_.path.starts_with(load_prefix))
      return request_.method == "POST" ? route_by_name(true) : method_not_allowed_answer();
    if (target_.path.starts_with(internal_prefix))
      return route_internal();
    if (is_for_ledger_data(target_.path))
      return to_ledger(ledger_request::type::data, copy_of(request_, target_), {});
    return to_api(std::move(admitted));
  }

  destination to_api(std::variant<answer, api_caller> admitted) {
    if (auto* refusal = std::get_if<answer>(&admitted))
      return std::move(*refusal);
    write_plain_request(request_, target_, forwarded_);
    return std::get<api_caller>(std::move(admitted));
  }

  [[nodiscard]] std::optional<answer> refusal_by_gate() const {
    const auto& gate = context_.config.gate;
    return gate ? gate->refusal_of(request_.find("Authorization"), wall_now()) : std::nullopt;
  }

  /// Nothing if the call may go on. Only a call that is admitted counts against a limit.
  std::optional<destination> pass_guards(const dispatch::route& found) {
    const auto others =
        routes_of_other_readings(table_, found, routed_method(), target_, default_port());
    for (const auto* other : others) {
      if (auto refusal = other->trigger->spec.access ? std::nullopt : refusal_by_gate())
        return miss(std::move(*refusal));
      if (auto stop = identify(*other))
        return stop;
    }
    if (auto stop = identify(found))
      return stop;
    for (const auto* other : others)
      if (auto stop = count(*other))
        return stop;
    return count(found);
  }

  std::optional<destination> identify(const dispatch::route& route) {
    if (!route.is_guarded())
      return std::nullopt;
    const auto& policy = route.trigger->spec.access;
    auto verdict = context_.guard.identify(route, request_, table_, client_.began(), now_);
    if (auto* refusal = std::get_if<answer>(&verdict))
      return miss(std::move(*refusal));
    if (std::holds_alternative<awaits_keys>(verdict))
      return awaits_keys{policy};
    identity_ = std::get<const identity*>(verdict);
    needs_api_key_ |= policy->admits == access_policy::type::api_key;
    return std::nullopt;
  }

  std::optional<destination> count(const dispatch::route& route) {
    if (const auto& limit = route.trigger->spec.limit)
      if (auto refusal =
              context_.guard.refusal_by(*limit, request_, client_address(), identity_, now_))
        return miss(std::move(*refusal));
    return std::nullopt;
  }

  /// A request for a stored call's result takes the route that the call took.
  [[nodiscard]] std::string_view routed_method() const {
    return stored_method_.empty() ? request_.method : stored_method_;
  }

  [[nodiscard]] std::uint16_t default_port() const { return from_.is_secure ? 443 : 80; }

  [[nodiscard]] std::string_view client_address() const {
    return from_.is_trusted_proxy
               ? original_client(request_, from_.address, context_.config.clients.trusted_proxies)
               : from_.address;
  }

  [[nodiscard]] dispatch::route_match match(method_set methods) const {
    const auto result = table_.match(target_.host, context_.path, methods, default_port());
    if (from_.by != listener_kind::ingress)
      return result;
    const auto* rule =
        result.found != nullptr ? result.found->trigger->spec.ingress.get() : nullptr;
    return rule != nullptr && rule->covers_host(target_.host) ? result : dispatch::route_match{};
  }

  [[nodiscard]] answer miss(answer refusal) const {
    context_.traffic.count_miss(refusal.status, request_.method);
    return refusal;
  }

  /// The policy of the route that the announced request would take, or else of any with this path.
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
    if (request_.content_length.value_or(client_.body().size()) > authenticator::max_login_bytes)
      return text_answer(413, "a login must be at most " +
                                  std::to_string(authenticator::max_login_bytes) + " bytes");
    if (!client_.body_complete())
      return awaits_body{};
    return context_.config.gate->log_in(client_.body(), client_address(), wall_now());
  }

  /// `/admin/call/NAMESPACE/NAME`, and the same below `/admin/load`.
  destination route_by_name(bool only_loads) {
    client_.replace_cors_headers("");
    const auto segments = context_.path.segments();
    if (segments.size() <= 3)
      return not_found_answer();
    return call_as_admin({segments[2], segments[3]},
                         {.path = strip_segments(target_.path, 4), .only_loads = only_loads});
  }

  /// Fission's `/fission-function/NAMESPACE/NAME`, where the namespace `default` is left out.
  destination route_internal() {
    client_.replace_cors_headers("");
    const auto segments = context_.path.segments();
    if (segments.size() > 2 && segments[1] != "default" && board_of({segments[1], segments[2]}))
      return call_as_admin({segments[1], segments[2]}, {.path = strip_segments(target_.path, 3)});
    return call_as_admin({"default", segments[1]}, {.path = strip_segments(target_.path, 2)});
  }

  [[nodiscard]] const dispatch::board_ptr& board_of(const callee& function) const {
    return table_.pick_board({{std::string{function.ns}, std::string{function.name}}});
  }

  destination call_as_admin(const callee& function, const call_route& route) {
    if (who_.is_read_only || !who_.may_enter(function.ns))
      return status_answer(403, "Forbidden", who_.name + " may not call this function");
    const auto& board = board_of(function);
    return board ? call(board, function, route) : not_found_answer();
  }

  destination call(const dispatch::board_ptr& board, const callee& function, call_route route) {
    if (is_load_path(route.path))
      return not_found_answer();
    if (!stored_method_.empty())
      return to_ledger(ledger_request::type::result, copy_of(request_, target_), function);
    const auto takes_turns = board->takes_turns() && !route.only_loads;
    const auto mode =
        function.route != nullptr ? function.route->spec.mode : invocation_mode::as_asked;
    auto is_stored =
        route.only_loads ? false : is_async(request_, mode, takes_turns && is_workflow(*board));
    if (auto* refusal = std::get_if<answer>(&is_stored))
      return std::move(*refusal);
    route.host = target_.host;
    route.mount = from_.by == listener_kind::functions ? "" : target_.path;
    if (route.mount.ends_with(route.path))
      route.mount.remove_suffix(route.path.size());
    if (const auto hosts = from_.is_trusted_proxy ? request_.find("X-Forwarded-Host") : "";
        !hosts.empty())
      route.host = trim(hosts.substr(0, hosts.find(',')));
    name_call(client_, context_);
    if (std::get<bool>(is_stored)) {
      write_head(route, {}); // Each attempt has a span of its own, below the caller's.
      return to_ledger(ledger_request::type::store,
                       call_to_store(forwarded_, request_, target_, route), function);
    }
    if (auto refusal = refusal_of_depth(depth()))
      return std::move(*refusal);
    if (takes_turns)
      return to_turn(function, route);
    write_head(route, client_.trace().header);
    return to_function{board, route};
  }

  destination to_turn(const callee& function, const call_route& route) {
    if (is_stream(request_))
      return ledger_refusal(400, "bad_request",
                            "a keyed function takes no WebSocket or gRPC call, since its answer is "
                            "held back until its state is stored");
    write_head(route, {});
    auto wanted = forwarded_call(forwarded_, request_, target_, route);
    wanted.turn = {.pattern = std::string{route.pattern}, .is_public = !from_.is_insider()};
    is_turn_ = true;
    return to_ledger(ledger_request::type::turn, std::move(wanted), function);
  }

  void write_head(const call_route& route, std::string_view trace_parent) {
    write_function_request({request_, target_, route.path, context_.variables, client_.request_id(),
                            trace_parent, from_.address,
                            identity_ != nullptr ? identity_->headers : std::string_view{},
                            needs_api_key_, from_.is_insider(), from_.is_trusted_proxy,
                            from_.is_secure, from_.is_trusted_proxy ? client_address() : ""},
                           forwarded_);
  }

  [[nodiscard]] std::uint32_t depth() const {
    return from_.by == listener_kind::functions ? depth_after(request_) : 0;
  }

  destination to_ledger(ledger_request::type what, function_call wanted, const callee& function) {
    if (!context_.config.ledger)
      return ledger_refusal(501, "no_ledger", no_ledger);
    wanted.target = {{std::string{function.ns}, std::string{function.name}}};
    wanted.attempt.depth = depth();
    auto request = std::make_unique<ledger_request>(
        ledger_request{what, std::move(wanted), std::string{target_.path}, who_, function_});
    if (function.route != nullptr) {
      request->route = function.route->meta.key.name;
      // An API key has no issuer, so no token can pass for one.
      if (const auto& access = function.route->spec.access; identity_ != nullptr && access)
        request->subject = access->issuer + ' ' + identity_->subject;
      request->has_own_cors = function.route->spec.cors != nullptr;
    }
    return request;
  }

  [[nodiscard]] answer built_in(answer result) const {
    if (is_preflight(request_))
      return preflight_answer({}, {});
    if (request_.method == "GET" || request_.method == "HEAD" || request_.method == "OPTIONS")
      return result;
    return method_not_allowed_answer();
  }

  [[nodiscard]] answer health() const {
    return *context_.config.is_healthy ? answer{}
                                       : text_answer(503, "the node's supervisor has died");
  }

  [[nodiscard]] bool is_stopping() const { return context_.is_leaving && !context_.has_successor; }

  [[nodiscard]] answer readiness() const {
    return is_stopping() ? text_answer(503, "the node is shutting down") : answer{};
  }

  thread_context& context_;
  const dispatch::route_table& table_;
  const caller& from_;
  http_call& client_;
  const message_head& request_;
  request_target target_;
  std::string_view stored_method_; ///< Empty unless the request is for a stored call's result.
  std::string& forwarded_;
  time_point now_;
  api_caller who_;      ///< On the admin listener and on that for functions.
  object_key function_; ///< The function that makes the request, if one does.
  const identity* identity_ = nullptr;
  bool needs_api_key_ = false;
  bool is_turn_ = false;
};

} // namespace

void name_call(incoming_call& client, thread_context& context) {
  auto& id = client.request_id();
  id = client_request_id(client.request());
  if (id.empty())
    append_ordered_uuid(id, context.random(), context.random());
  if (const auto& traces = context.config.traces)
    client.trace() = traces->begin(client.request().find("traceparent"), context.random);
}

destination route_request(thread_context& context, const caller& from, http_call& client,
                          std::string& forwarded, time_point now) {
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
  return router{context, from, client, *target, forwarded, now}.route();
}

} // namespace troupe::net
