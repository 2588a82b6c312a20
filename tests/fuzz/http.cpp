// Whatever the router takes from a client or a worker, it must pass on as exactly one message that
// means the same, however the bytes were cut on their way.

#include "base/text.hpp"
#include "net/proxy/forwarding.hpp"
#include "tests/fuzz/targets.hpp"

#include "net/http/http2.hpp"
#include <algorithm>

namespace troupe::fuzz {

namespace {

using namespace net;
using direction = http_parser::direction;

constexpr std::size_t max_head_bytes = 1U << 20U;

struct message {
  http_parser parser;
  std::string body;
  std::size_t length = 0;
  bool is_complete = false;

  /// As if `piece` bytes came at a time.
  message(direction reads, std::string_view input, std::size_t piece = max_head_bytes)
      : parser{reads, max_head_bytes} {
    auto has_head = false;
    for (std::size_t arrived = 0; arrived < input.size() && !is_complete;) {
      arrived = std::min(arrived + piece, input.size());
      const auto take = [&](parse_step step) {
        length += step.consumed;
        return step.status;
      };
      const auto unread = [&] { return input.substr(length, arrived - length); };
      auto status = has_head ? parse_status::complete : take(parser.read_head(unread()));
      has_head = status == parse_status::complete;
      if (has_head)
        status = take(parser.read_body(unread(), body));
      is_complete = status == parse_status::complete;
      if (!is_complete && status != parse_status::incomplete)
        return;
    }
  }

  [[nodiscard]] const message_head& head() const { return parser.head(); }

  [[nodiscard]] std::ptrdiff_t count(std::string_view name) const {
    return std::ranges::count_if(head().headers, [&](const header_line& one) {
      std::string as_cgi_reads_it{one.name};
      std::ranges::replace(as_cgi_reads_it, '_', '-');
      return equal_ignoring_case(as_cgi_reads_it, name);
    });
  }
};

message passed_on(direction reads, std::string head, std::string_view body,
                  std::string_view trailers) {
  head += "Transfer-Encoding: chunked\r\n\r\n";
  append_chunk(head, body);
  head.append("0\r\n").append(trailers).append("\r\n");
  message copy{reads, head};
  require(copy.is_complete && copy.length == head.size(), "it leaves as exactly one message");
  require(copy.body == body, "its body is unchanged");
  return copy;
}

void forward_request(const message_head& request, std::string_view body) {
  static const path_template route{"/{first}", true};
  const auto target = split_target(request);
  request_path path;
  if (!target || !path.assign(target->path) || path.segments().front().empty() ||
      is_load_path(target->path))
    return;
  std::vector<path_template::variable> variables;
  route.capture(path, variables);
  address_ranges trusted;
  require(trusted.add("10.0.0.0/8"), "that is a range");
  (void)original_client(request, "10.0.0.1", trusted);
  for (const auto is_trusted : {false, true}) {
    std::string head;
    write_function_request({request, *target, strip_segments(target->path, 1), variables,
                            client_request_id(request), "", "10.0.0.1", "", false, is_trusted,
                            is_trusted},
                           head);
    const auto copy = passed_on(direction::requests, head + "Host: worker\r\n", body, "");
    require(copy.head().method == request.method, "its method is unchanged");
    for (const auto* own : {"x-fission-request-id", "x-fission-full-url", "x-fission-params-first",
                            "x-forwarded-for"})
      require(copy.count(own) == 1, "only the router sets its own headers");
    require(copy.count("x-fission-function-name") == 0, "no client names the function");
    require(copy.count("x-troupe-auth-subject") == 0, "no client says who it is");
  }
}

void forward_response(const message& response) {
  if (!response.head().has_body)
    return;
  std::string head;
  write_status_line(response.head(), head);
  write_response_headers(response.head(), "id", std::nullopt, head);
  if (response.head().status < 200) // The relay passes on none of these.
    return;
  const auto copy =
      passed_on(direction::responses, head, response.body, response.parser.trailers());
  require(copy.parser.trailers() == response.parser.trailers(), "its trailers are unchanged");
  require(copy.head().status == response.head().status, "its status is unchanged");
  require(copy.count("x-fission-request-id") == 1, "it has one request id");
}

} // namespace

void http(std::string_view input) {
  const auto reads = input.starts_with("HTTP/") ? direction::responses : direction::requests;
  const message whole{reads, input};
  const message dripped{reads, input, 1 + input.size() % 7};
  require(whole.is_complete == dripped.is_complete,
          "how it is cut does not decide whether it is taken");
  if (!whole.is_complete)
    return;
  require(whole.length == dripped.length && whole.body == dripped.body,
          "how it is cut does not move its end");
  if (reads == direction::requests)
    forward_request(whole.head(), whole.body);
  else
    forward_response(whole);
}

/// The input is the frames that follow a client's preface and settings.
void http2(std::string_view input) {
  http2_head request;
  const auto set_callbacks = [](nghttp2_session_callbacks* all) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        all, [](nghttp2_session*, const nghttp2_frame*, void* head) {
          static_cast<http2_head*>(head)->reset();
          return 0;
        });
    nghttp2_session_callbacks_set_on_header_callback(
        all,
        [](nghttp2_session*, const nghttp2_frame*, const std::uint8_t* name, std::size_t name_size,
           const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* head) {
          (void)static_cast<http2_head*>(head)->add(text_of(name, name_size),
                                                    text_of(value, value_size), 65'536);
          return 0;
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        all, [](nghttp2_session*, const nghttp2_frame* frame, void* head) {
          if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
            static_cast<http2_head*>(head)->finish(true);
            forward_request(static_cast<http2_head*>(head)->head(), "body");
          }
          return 0;
        });
  };
  http2_session session{http2_session::side::server, set_callbacks, &request};
  require(session.receive(NGHTTP2_CLIENT_MAGIC) && session.receive({"\0\0\0\4\0\0\0\0\0", 9}),
          "that is how a client begins");
  (void)session.receive(input);
}

} // namespace troupe::fuzz
