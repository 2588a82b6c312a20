// The Model Context Protocol over Streamable HTTP, with tools alone. It keeps no sessions, so any
// router can answer any request.

#include "api/context.hpp"
#include "base/build_info.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "messages/health.hpp"

#include <fmt/core.h>

#include <future>

namespace troupe::api {

namespace {

/// Oldest first.
constexpr std::array<std::string_view, 3> protocol_versions{"2025-03-26", "2025-06-18",
                                                            "2025-11-25"};

constexpr std::size_t max_message_bytes = 1U << 20U;
constexpr std::size_t max_quoted_error_bytes = 512;
/// Half of what the API takes, so that an operator can still reach it.
constexpr int max_open_requests = 256;
constexpr duration client_check_interval = 250ms;

/// An error of JSON-RPC.
struct rpc_error : std::runtime_error {
  enum class code : std::int16_t {
    parse_error = -32700,
    invalid_request = -32600,
    method_not_found = -32601,
    invalid_params = -32602,
  };

  rpc_error(code which, const std::string& message) : std::runtime_error{message}, is{which} {}

  code is;
};

/// The stored functions whose tools this client may use.
std::vector<std::shared_ptr<const function>> tools_for(const context& api, const request& call) {
  std::vector<std::shared_ptr<const function>> found;
  const auto catalog = api.node.catalog();
  for (const auto& [key, history] : catalog->releases)
    if (const auto& declared = history->declared;
        declared && declared->spec.tool && call.who().may_enter(key.ns) &&
        tool_exposure(*history).status == condition::truth::yes)
      found.push_back(declared);
  return found;
}

json::object introduce(const json::value& parameters) {
  const auto wanted = text_at(parameters, {"protocolVersion"});
  json::object result{{"protocolVersion", std::ranges::count(protocol_versions, wanted) > 0
                                              ? wanted
                                              : protocol_versions.back()},
                      {"serverInfo", {{"name", "troupe"}, {"version", this_build().version}}}};
  (void)object_at(result, {"capabilities", "tools"});
  return result;
}

json::object list_tools(const context& api, const request& call) {
  json::array tools;
  for (const auto& one : tools_for(api, call))
    tools.push_back(json::object{{"name", one->spec.tool->name},
                                 {"description", one->spec.tool->description},
                                 {"inputSchema", parse_json(one->spec.tool->input_schema)}});
  return {{"tools", std::move(tools)}};
}

json::object tool_result(std::string_view text, bool is_error) {
  return {{"content", json::array(1, json::object{{"type", "text"}, {"text", valid_utf8(text)}})},
          {"isError", is_error}};
}

/// The function's own limits end the call.
call_result await_result(const context& api, request& call, function_call wanted) {
  const auto id = wanted.id;
  const auto promised = std::make_shared<std::promise<call_result>>();
  auto result = promised->get_future();
  api.config.own_router.call(
      std::move(wanted), [promised](call_result ended) { promised->set_value(std::move(ended)); });
  while (result.wait_for(client_check_interval) != std::future_status::ready) {
    if (call.stream().peer_closed()) {
      api.config.own_router.withdraw(id);
      throw error{errc::unavailable, "the client has left"};
    }
  }
  return result.get();
}

json::object call_tool(const context& api, request& call, const json::value& parameters) {
  const auto name = text_at(parameters, {"name"});
  const auto tools = tools_for(api, call);
  const auto tool =
      std::ranges::find(tools, name, [](const auto& one) { return one->spec.tool->name; });
  if (tool == tools.end())
    throw rpc_error{rpc_error::code::invalid_params, "unknown tool: " + name};
  const auto& arguments = value_at(parameters, {"arguments"});
  if (!arguments.is_null() && !arguments.is_object())
    throw rpc_error{rpc_error::code::invalid_params, "the arguments must be an object"};

  const auto& key = (*tool)->meta.key;
  function_call wanted{.id = random_number(),
                       .target = {{key.ns, qualified(key.name, (*tool)->spec.tool->alias)}},
                       .headers = {{"Content-Type", "application/json"}},
                       .body = to_compact_json(members_at(arguments, {})),
                       .wants_answer = true};
  // The official SDKs send a trace's context in `_meta`.
  const auto is_in_meta = !text_at(parameters, {"_meta", "traceparent"}).empty();
  for (const auto* part : {"traceparent", "tracestate", "baggage"})
    if (auto value =
            is_in_meta ? text_at(parameters, {"_meta", part}) : std::string{call.header(part)};
        !value.empty())
      wanted.headers.emplace_back(part, std::move(value));
  const auto result = await_result(api, call, std::move(wanted));
  const auto status = result.status;
  if (status / 100 == 2 && result.disposition == call_disposition::worker_lost)
    return tool_result("the function's answer broke off", true);
  if (status / 100 == 2 &&
      (result.disposition != call_disposition::answered || result.body.size() > max_message_bytes))
    return tool_result("the function's answer exceeds 1 MiB", true);
  if (status / 100 == 2)
    return tool_result(result.body, false);
  if (status / 100 == 4 && result.disposition == call_disposition::answered)
    return tool_result(fmt::format("the function answered {}: {}", status,
                                   result.body.substr(0, max_quoted_error_bytes)),
                       true);
  // The cause may quote code and data, so it stays with the function's failures.
  return tool_result(fmt::format("the function failed with status {}", status), true);
}

json::object run_method(const context& api, request& call, const json::value& message) {
  const auto method = text_at(message, {"method"});
  const auto& parameters = value_at(message, {"params"});
  if (method == "initialize")
    return introduce(parameters);
  if (const auto version = call.header("MCP-Protocol-Version");
      !version.empty() && std::ranges::count(protocol_versions, version) == 0)
    throw rpc_error{rpc_error::code::invalid_request,
                    "MCP-Protocol-Version must be one of " +
                        join({protocol_versions.begin(), protocol_versions.end()}, ", ")};
  if (method == "ping")
    return {};
  if (method == "tools/list")
    return list_tools(api, call);
  if (method == "tools/call")
    return call_tool(api, call, parameters);
  throw rpc_error{rpc_error::code::method_not_found, "method not found: " + method};
}

} // namespace

void serve_mcp(const context& api, request& call) {
  if (call.method() != "POST") {
    call.add_header("Allow", "POST");
    call.refuse_method();
  }
  const std::shared_ptr<void> counted{nullptr, [&](void*) { --api.mcp_requests; }};
  if (++api.mcp_requests > max_open_requests) {
    call.add_header("Retry-After", "1");
    throw refusal{429, "TooManyRequests", "the MCP server has too many open requests"};
  }
  const auto message = json_or_null(call.stream().read_body(max_message_bytes));
  json::object reply{{"jsonrpc", "2.0"}, {"id", value_at(message, {"id"})}};
  auto status = 200;
  try {
    if (message.is_null())
      throw rpc_error{rpc_error::code::parse_error, "the body is not JSON"};
    if (value_at(message, {"jsonrpc"}) != "2.0")
      throw rpc_error{rpc_error::code::invalid_request, "send one message of JSON-RPC 2.0"};
    if (reply["id"].is_null() || value_at(message, {"method"}).is_null())
      return call.respond(202, ""); // A notification, or a response.
    reply["result"] = run_method(api, call, message);
  } catch (const rpc_error& problem) {
    reply["error"] = {{"code", static_cast<int>(problem.is)}, {"message", problem.what()}};
    if (problem.is == rpc_error::code::parse_error ||
        problem.is == rpc_error::code::invalid_request)
      status = 400;
  }
  call.respond(status, to_compact_json(reply));
}

} // namespace troupe::api
