#include "api/request.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <algorithm>

namespace troupe::api {

namespace {

/// As in Kubernetes.
constexpr std::size_t max_json_bytes = 3U << 20U;

std::pair<int, std::string> status_of(errc code) {
  switch (code) {
  case errc::bad_request:
  case errc::unsupported:
    return {400, "BadRequest"};
  case errc::forbidden:
    return {403, "Forbidden"};
  case errc::not_found:
    return {404, "NotFound"};
  case errc::already_exists:
    return {409, "AlreadyExists"};
  case errc::conflict:
    return {409, "Conflict"};
  case errc::history_expired:
    return {410, "Expired"};
  case errc::too_large:
    return {413, "RequestEntityTooLarge"};
  case errc::unavailable:
    return {503, "ServiceUnavailable"};
  case errc::at_capacity:
  case errc::load_failed:
  case errc::worker_lost:
  case errc::interrupted:
  case errc::internal:
    break;
  }
  return {500, "InternalError"};
}

} // namespace

json::object status_for(const std::exception& thrown) {
  const auto* special = dynamic_cast<const refusal*>(&thrown);
  const auto [code, reason] = special != nullptr ? std::pair{special->status, special->reason}
                                                 : status_of(failure_of(thrown).code);
  json::object status{{"kind", "Status"},    {"apiVersion", "v1"},
                      {"status", "Failure"}, {"message", valid_utf8(thrown.what())},
                      {"reason", reason},    {"code", code}};
  if (special != nullptr && !special->details.empty())
    status["details"] = special->details;
  return status;
}

void request::read_head() {
  const auto text = stream_.read_head().target;
  auto target = url_target::parse(text);
  if (!target)
    throw error{errc::bad_request, "malformed escape in '" + std::string{text} + "'"};
  segments_ = std::move(target->segments);
  parameters_ = std::move(target->parameters);
}

std::string request::media_type() const {
  const auto value = header("Content-Type");
  std::string type{trim(value.substr(0, value.find(';')))};
  std::transform(type.begin(), type.end(), type.begin(), to_lower);
  return type;
}

std::string request::parameter(std::string_view name) const {
  const auto found = parameters_.find(name);
  return found == parameters_.end() ? "" : found->second;
}

std::string request::required(std::string_view name) const {
  auto value = parameter(name);
  if (value.empty())
    throw error{errc::bad_request, "the parameter " + std::string{name} + " is required"};
  return value;
}

bool request::flag(std::string_view name) const {
  return equal_ignoring_case(parameter(name), "true") || parameter(name) == "1";
}

std::uint64_t request::number(std::string_view name) const {
  const auto text = parameter(name);
  const auto value = parse_integer<std::uint64_t>(text);
  if (!value && !text.empty())
    throw error{errc::bad_request,
                std::string{name} + " must be a whole number, not '" + text + "'"};
  return value.value_or(0);
}

std::vector<std::string> request::list(std::string_view name) const {
  std::vector<std::string> values;
  const auto text = parameter(name);
  for (const auto value : split(text, ','))
    if (!value.empty())
      values.emplace_back(value);
  return values;
}

std::int64_t request::count(std::string_view name, std::int64_t usual, std::int64_t most) const {
  const auto text = parameter(name);
  const auto value = text.empty() ? usual : parse_integer<std::int64_t>(text).value_or(0);
  if (value < 1 || value > most)
    throw error{errc::bad_request, std::string{name} + " must be a whole number from 1 to " +
                                       std::to_string(most) + ", not '" + text + "'"};
  return value;
}

json::value request::read_json() {
  if (media_type().find("yaml") != std::string::npos ||
      media_type().find("protobuf") != std::string::npos)
    throw refusal{415, "UnsupportedMediaType", media_type() + " is not supported; send JSON"};
  const auto body = decode_text(stream_.read_body(max_json_bytes));
  return trim(body).empty() ? nullptr : parse_json(body);
}

void request::refuse_method() const {
  throw refusal{405, "MethodNotAllowed", std::string{method()} + " is not allowed on this path"};
}

void request::refuse_path(json::object details) const {
  throw refusal{404, "NotFound", "the API has no path /" + join(segments_, "/"),
                std::move(details)};
}

void request::add_header(std::string_view name, std::string_view value) {
  net::append_header(headers_, name, value);
}

void request::respond(int status, std::string_view json_text) {
  write_head(status, "application/json", json_text.size());
  send(json_text);
}

void request::begin(std::string_view media_type, std::optional<std::uint64_t> length) {
  write_head(200, media_type, length);
}

void request::send(std::string_view bytes) {
  if (method() == "HEAD")
    return;
  if (!is_chunked_)
    return stream_.write(bytes);
  std::string chunk;
  net::append_chunk(chunk, bytes);
  stream_.write(chunk);
}

void request::end() {
  if (is_chunked_ && method() != "HEAD")
    stream_.write(net::last_chunk);
}

void request::write_head(int status, std::string_view media_type,
                         std::optional<std::uint64_t> length) {
  status_ = status;
  is_chunked_ = !length;
  add_header("Content-Type", media_type);
  add_header("Cache-Control", "no-store");
  if (length)
    add_header("Content-Length", std::to_string(*length));
  else
    add_header("Transfer-Encoding", "chunked");
  stream_.write("HTTP/1.1 " + std::to_string(status) + ' ' +
                std::string{net::reason_phrase(status)} + "\r\n" + headers_ + "\r\n");
}

} // namespace troupe::api
