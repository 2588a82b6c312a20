#include "net/traces/tracer.hpp"

#include "base/back_off.hpp"
#include "base/build_info.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <fmt/core.h>
#include <protozero/pbf_writer.hpp>

#include <cmath>
#include <thread>

namespace troupe::net {

namespace {

using protozero::pbf_writer;

/// Below the 4 MiB that a gRPC server takes by default.
constexpr std::size_t max_unsent_bytes = 3U << 20U;
constexpr int max_attempts = 4;

// The field numbers of opentelemetry/proto/trace/v1/trace.proto, and of what that imports.
namespace tag {
constexpr int resource_spans = 1, resource = 1, resource_attribute = 1, scope_spans = 2;
constexpr int scope = 1, scope_name = 1, scope_version = 2, span = 2;
constexpr int trace_id = 1, span_id = 2, parent_id = 4, name = 5, kind = 6, start = 7, end = 8;
constexpr int attribute = 9, status = 15, status_message = 2, status_code = 3;
constexpr int key = 1, value = 2, text_value = 1, integer_value = 3;
} // namespace tag

constexpr int error_status = 2;

std::string big_endian(std::uint64_t number, std::size_t size = 8) {
  std::string bytes(size, '\0');
  for (; size > 0; number >>= 8U)
    bytes[--size] = static_cast<char>(number);
  return bytes;
}

void write_attribute(pbf_writer& parent, protozero::pbf_tag_type field,
                     const trace_span::attribute& attribute) {
  const auto* text = std::get_if<std::string_view>(&attribute.second);
  if (text != nullptr && text->empty())
    return;
  pbf_writer pair{parent, field};
  pair.add_string(tag::key, valid_utf8(attribute.first));
  pbf_writer value{pair, tag::value};
  if (text != nullptr)
    value.add_string(tag::text_value, valid_utf8(*text));
  else
    value.add_int64(tag::integer_value, std::get<std::int64_t>(attribute.second));
}

/// `spans` are encoded fields of a `ScopeSpans`, so joining them makes a valid message.
std::string export_request(const string_map& attributes, std::string spans) {
  {
    pbf_writer rest{spans};
    pbf_writer scope{rest, tag::scope};
    scope.add_string(tag::scope_name, "troupe");
    scope.add_string(tag::scope_version, std::string{this_build().version});
  }
  std::string message;
  {
    pbf_writer request{message};
    pbf_writer of_node{request, tag::resource_spans};
    of_node.add_message(tag::scope_spans, spans);
    pbf_writer resource{of_node, tag::resource};
    for (const auto& [key, value] : attributes)
      write_attribute(resource, tag::resource_attribute, {key, value});
  }
  return message;
}

void send_once(const trace_settings& settings, const client_request& request) {
  const http_client collector{
      settings.url, {.tls = settings.tls, .uses_proxy = true, .speaks_http2 = settings.uses_grpc}};
  auto response = collector.send(request, steady_clock::now() + settings.timeout);
  const auto& head = response.head();
  (void)response.read_body(max_unsent_bytes);
  const auto grpc_status = response.trailer("grpc-status");
  if (head.status / 100 == 2 && (grpc_status.empty() || grpc_status == "0"))
    return;
  const auto may_pass = head.status == 429 || head.status >= 502 || grpc_status == "14";
  throw error{may_pass ? errc::unavailable : errc::bad_request,
              fmt::format("{} answered {}{}{}", shown_url(settings.url), head.status,
                          grpc_status.empty() ? "" : ", with gRPC status ", grpc_status)};
}

void send(const trace_settings& settings, const std::string& spans) {
  client_request request{"POST",
                         "",
                         {settings.headers.begin(), settings.headers.end()},
                         export_request(settings.resource, spans)};
  request.headers.emplace_back("Content-Type",
                               settings.uses_grpc ? "application/grpc" : "application/x-protobuf");
  if (settings.uses_grpc) {
    request.headers.emplace_back("TE", "trailers");
    request.body.insert(0, '\0' + big_endian(request.body.size(), 4));
  }
  back_off pauses;
  for (int attempt = 1;; ++attempt, std::this_thread::sleep_for(pauses.next())) {
    try {
      return send_once(settings, request);
    } catch (const error& problem) {
      if (attempt == max_attempts || problem.code() == errc::bad_request)
        throw;
    }
  }
}

std::uint64_t since_epoch(time_point moment) {
  const auto wall = std::chrono::system_clock::now() - (steady_clock::now() - moment);
  return static_cast<std::uint64_t>(wall.time_since_epoch() / 1ns);
}

} // namespace

tracer::tracer(const trace_settings& settings)
    : sampled_share_{settings.sampled_share}, follows_caller_{settings.follows_caller},
      spans_{{"spans are being lost", settings.batch_delay, max_unsent_bytes},
             std::bind_front(send, settings)} {}

call_trace tracer::begin(std::string_view trace_parent, std::mt19937_64& random) const {
  const auto caller = trace_context::parse(trace_parent);
  call_trace trace{caller ? *caller : trace_context{random(), random()},
                   random(),
                   caller ? caller->span : 0,
                   {}};
  // By the trace id, so that all nodes that see a trace decide alike.
  constexpr unsigned random_bits = 52;
  const auto place = static_cast<double>(trace.onward.trace_low % (1ULL << random_bits));
  if (!caller || !follows_caller_)
    trace.onward.is_sampled = place < std::ldexp(sampled_share_, random_bits);
  trace.onward.span = random();
  trace.header = trace.onward.text();
  return trace;
}

void tracer::add(const trace_context& trace, const trace_span& span) {
  std::string entry;
  {
    pbf_writer list{entry};
    pbf_writer out{list, tag::span};
    out.add_bytes(tag::trace_id, big_endian(trace.trace_high) + big_endian(trace.trace_low));
    out.add_bytes(tag::span_id, big_endian(span.id));
    if (span.parent != 0)
      out.add_bytes(tag::parent_id, big_endian(span.parent));
    out.add_string(tag::name, valid_utf8(span.name));
    out.add_enum(tag::kind, static_cast<int>(span.is));
    const auto began = since_epoch(span.began);
    out.add_fixed64(tag::start, began);
    out.add_fixed64(tag::end, began + static_cast<std::uint64_t>((span.ended - span.began) / 1ns));
    for (const auto& attribute : span.attributes)
      write_attribute(out, tag::attribute, attribute);
    if (!span.error.empty()) {
      pbf_writer status{out, tag::status};
      status.add_string(tag::status_message, valid_utf8(span.error));
      status.add_enum(tag::status_code, error_status);
    }
  }
  spans_.add(entry);
}

} // namespace troupe::net
