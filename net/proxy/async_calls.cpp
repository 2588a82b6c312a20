#include "net/proxy/async_calls.hpp"

#include "base/text.hpp"
#include "messages/keys.hpp"

namespace troupe::net {

namespace {

bool is_credential(std::string_view header) {
  return is_any_of(header, {"authorization", "proxy-authorization", "cookie", "x-api-key",
                            "x-troupe-authorization"});
}

} // namespace

bool is_stream(const message_head& request) {
  return request.is_websocket || request.find("Content-Type").starts_with("application/grpc");
}

std::variant<bool, answer> is_async(const message_head& request, invocation_mode mode,
                                    bool is_run) {
  const auto is_asked = is_run || equal_ignoring_case(request.find(invoke_mode_header), "async");
  if (!is_asked && mode != invocation_mode::async)
    return false;
  if (mode == invocation_mode::sync)
    return ledger_refusal(
        400, "bad_request",
        is_run ? "a workflow's runs are asynchronous, and this route takes no such calls"
               : "this route takes no asynchronous calls");
  if (is_stream(request))
    return ledger_refusal(400, "bad_request", "a WebSocket or a gRPC call cannot be asynchronous");
  return true;
}

std::string_view method_of_stored_call(const message_head& request, const request_target& target) {
  if (!target.query.starts_with(result_query) ||
      !is_any_of(request.method, {"GET", "HEAD", "DELETE"}))
    return {};
  const auto value = target.query.substr(result_query.size());
  return value.substr(0, value.find('-'));
}

function_call forwarded_call(std::string_view forwarded, const message_head& request,
                             const request_target& target, const call_route& route) {
  function_call call{.target = {},
                     .method = std::string{request.method},
                     .path = std::string{route.path}.append(target.query),
                     .attempt = {.is_forwarded = true,
                                 .host = std::string{route.host},
                                 .mount = std::string{route.mount}}};
  for_each_header(forwarded.substr(forwarded.find('\n') + 1),
                  [&](auto name, auto value) { call.headers.emplace_back(name, value); });
  return call;
}

function_call call_to_store(std::string_view forwarded, const message_head& request,
                            const request_target& target, const call_route& route) {
  auto call = forwarded_call(forwarded, request, target, route);
  std::erase_if(call.headers, [](const auto& one) {
    return is_credential(one.first) ||
           is_any_of(one.first, {invoke_mode_header, depth_header, chain_header});
  });
  return call;
}

function_call copy_of(const message_head& request, const request_target& target) {
  function_call call{.target = {},
                     .method = std::string{request.method},
                     .path = std::string{target.path}.append(target.query)};
  for (const auto& header : request.headers)
    call.headers.emplace_back(header.name, header.value);
  return call;
}

std::uint32_t depth_after(const message_head& request) {
  return parse_integer<std::uint16_t>(request.find(depth_header)).value_or(0) + 1U;
}

void write_attempt(const call_attempt& attempt, std::string& out) {
  append_header(out, invocation_id_header, attempt.call);
  append_header(out, attempt_header, std::to_string(attempt.number));
  append_header(out, depth_header, std::to_string(attempt.depth));
}

} // namespace troupe::net
