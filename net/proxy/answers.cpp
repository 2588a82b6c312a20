#include "net/proxy/answers.hpp"

#include "base/build_info.hpp"
#include "base/text.hpp"
#include "net/http/parser.hpp"
#include "resources/schedule.hpp"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>

#include <array>

namespace troupe::net {

namespace json = boost::json;

namespace {

std::string_view plain_text_for(int status) {
  if (status == 504)
    return "no response from function before timeout";
  return status == 499 ? "client closes the connection" : "error sending request to function";
}

constexpr std::string_view plain_type = "Content-Type: text/plain; charset=utf-8\r\n";

} // namespace

answer text_answer(int status, std::string_view text) {
  return {status, std::string{text} + '\n', std::string{plain_type}};
}

answer json_answer(int status, std::string body) {
  return {status, std::move(body), "Content-Type: application/json\r\n"};
}

answer status_answer(int status, std::string_view reason, std::string_view message) {
  return json_answer(status, json::serialize(json::object{{"kind", "Status"},
                                                          {"apiVersion", "v1"},
                                                          {"status", "Failure"},
                                                          {"message", valid_utf8(message)},
                                                          {"reason", reason},
                                                          {"code", status}}));
}

answer ledger_refusal(int status, std::string_view code, std::string_view message) {
  auto refusal = json_answer(
      status, json::serialize(json::object{{"error", valid_utf8(message)}, {"code", code}}));
  append_header(refusal.headers, "X-Troupe-Error", code);
  return refusal;
}

answer ledger_unavailable(std::string_view message) {
  auto refusal = ledger_refusal(503, "capability_unavailable", message);
  append_header(refusal.headers, "Retry-After", "1");
  return refusal;
}

answer unauthorized_answer(std::string_view why) {
  auto refusal = text_answer(401, std::string{"unauthorized: "}.append(why));
  append_header(refusal.headers, "WWW-Authenticate", "Bearer");
  return refusal;
}

answer not_found_answer() {
  return text_answer(404, "404 page not found");
}

answer method_not_allowed_answer() {
  return text_answer(405, "405 method not allowed");
}

answer version_answer() {
  const auto& build = this_build();
  const json::object body{
      {"Build",
       {{"GitCommit", build.commit}, {"BuildDate", build.date}, {"Version", build.version}}},
      {"ServerTime", {{"Timezone", local_zone()}, {"CurrentTime", timestamp_now()}}}};
  return {200, json::serialize(body), "Content-Type: application/json; charset=utf-8\r\n"};
}

error_form form_of(call_error what) {
  switch (what) {
  case call_error::no_such_function:
    return {404, "router", "no_such_function"};
  case call_error::capacity_exceeded:
    return {429, "executor", "capacity_exceeded"};
  case call_error::specialization_failed:
    return {500, "executor", "specialization_failed"};
  case call_error::executor_unavailable:
    return {500, "executor", "executor_unavailable"};
  case call_error::connection_refused:
    return {500, "function", "connection_refused"};
  case call_error::dial_error:
    return {500, "function", "dial_error"};
  case call_error::function_error:
    return {500, "function", "function_error"};
  case call_error::function_timeout:
    return {504, "timeout", "function_timeout"};
  case call_error::stream_idle:
    return {504, "timeout", "stream_idle"};
  case call_error::stream_max_duration:
    return {504, "timeout", "stream_max_duration"};
  case call_error::client_disconnect:
    break;
  }
  return {499, "router", "client_disconnect"};
}

answer error_answer(call_error what, std::string_view request_id, std::string_view trace_parent,
                    std::string_view detail, bool structured) {
  if (what == call_error::no_such_function)
    return not_found_answer();
  const auto form = form_of(what);
  answer result{form.status, std::string{plain_text_for(form.status)}, std::string{plain_type}};
  if (structured) {
    json::object body{
        {"component", form.component}, {"reason", form.reason}, {"requestId", request_id}};
    if (const auto parts = split(trace_parent, '-'); parts.size() >= 4 && parts[1].size() == 32)
      body["traceId"] = valid_utf8(parts[1]);
    if (!detail.empty())
      body["message"] = valid_utf8(detail);
    result = json_answer(form.status, json::serialize(body));
    append_header(result.headers, "X-Fission-Component", form.component);
  }
  if (what == call_error::capacity_exceeded)
    append_header(result.headers, "Retry-After", "1");
  return result;
}

} // namespace troupe::net
