#define CAF_SUITE http

#include "net/proxy/forwarding.hpp"
#include "net/proxy/settings.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::net;
using namespace troupe::test;

namespace {

const std::string post = "POST / HTTP/1.1\r\nHost: h\r\n";

/// Feeds a request `step` bytes at a time. Gives its body and what followed, or how it failed.
std::string read_request(std::string_view wire, std::size_t step) {
  http_parser parser{http_parser::direction::requests, 256};
  std::string input;
  std::string body;
  for (bool has_head = false;;) {
    const auto [status, consumed] =
        has_head ? parser.read_body(input, body) : parser.read_head(input);
    input.erase(0, consumed);
    if (status == parse_status::malformed || status == parse_status::too_large)
      return status == parse_status::malformed ? "malformed" : "too large";
    if (status == parse_status::complete && std::exchange(has_head, true))
      return body.append("|").append(input).append(wire);
    if (status == parse_status::complete)
      continue;
    if (wire.empty())
      return "incomplete";
    input += wire.substr(0, step);
    wire.remove_prefix(std::min(step, wire.size()));
  }
}

void check_at_every_pace(const std::string& wire, const std::string& expected) {
  for (const std::size_t step : {1, 2, 3, 5, 7, 1000})
    CAF_CHECK_EQUAL(read_request(wire, step), expected);
}

router_settings settings_from(const string_map& variables) {
  return read_router_settings([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

} // namespace

CAF_TEST(a_message_ends_in_the_same_place_however_its_bytes_arrive) {
  const auto chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  check_at_every_pace("\r\n" + post + "Content-Length: 3\r\n\r\nabcNEXT", "abc|NEXT");
  check_at_every_pace(chunked + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 1\r\n\r\nNEXT", "abc|NEXT");
  check_at_every_pace(chunked + "0\r\n\r\nNEXT", "|NEXT");
}

CAF_TEST(ambiguous_framing_is_malformed) {
  for (const auto* rest :
       {"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
        "Transfer-Encoding: gzip\r\n\r\n", "Transfer-Encoding : chunked\r\n\r\n",
        "Content-Length: +1\r\n\r\na", "Content-Length: 99999999999999999999\r\n\r\n",
        "Host: again\r\n\r\n", "A: b\r\n c\r\n\r\n", "A: b\n\n",
        "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n10000000000000001\r\na\r\n0\r\n\r\n"})
    check_at_every_pace(post + rest, "malformed");
}

CAF_TEST(heads_and_size_lines_are_bounded) {
  const std::string long_text(300, '1');
  check_at_every_pace(post + "A: " + long_text + "\r\n\r\n", "too large");
  check_at_every_pace(post + "Transfer-Encoding: chunked\r\n\r\n1;" + long_text, "malformed");
}

CAF_TEST(a_client_cannot_speak_for_the_router) {
  http_parser parser{http_parser::direction::requests, 1024};
  const auto wire = post + "X_Fission_Params_Id: forged\r\nx-fission-function-name: forged\r\n"
                           "Connection: Secret\r\nSecret: forged\r\nKept: yes\r\n\r\n";
  CAF_REQUIRE(parser.read_head(wire).status == parse_status::complete);
  const std::vector<path_template::variable> variables{{"userId", "a\r\nEvil: 1"}};
  std::string head;
  write_function_request({parser.head(), {"h", "/", ""}, "/", variables, "id", "", "::1"}, head);
  CAF_CHECK(!contains(head, "forged"));
  CAF_CHECK(contains(head, "\r\nKept: yes\r\n"));
  CAF_CHECK(contains(head, "\r\nX-Fission-Params-Userid: a%0D%0AEvil: 1\r\n"));
}

CAF_TEST(every_spelling_of_the_load_call_is_known) {
  for (const auto* path : {"/specialize", "/v2/specialize/", "//V2//SPECIALIZE", "/x/../specialize",
                           "/v2%2fspeciali%7Ae", "/specialize;x"})
    CAF_CHECK(is_load_path(path));
  for (const auto* path : {"/", "/specialized", "/shop/specialize", "/specialize/x"})
    CAF_CHECK(!is_load_path(path));
}

CAF_TEST(settings_come_from_fissions_variables) {
  const auto trips = settings_from({{"ROUTER_ROUND_TRIP_TIMEOUT", "1m30s\r"},
                                    {"ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT", "3"},
                                    {"ROUTER_ROUND_TRIP_SVC_ADDRESS_UPDATE_TIMEOUT", "30"}})
                         .round_tripper;
  CAF_CHECK(trips.timeout == 90s && trips.exponent == 3 && trips.max_wait == 30s);
  const auto bad = thrown_by([] { return settings_from({{"ROUTER_ROUND_TRIP_TIMEOUT", "50"}}); });
  CAF_CHECK(contains(bad.message, "ROUTER_ROUND_TRIP_TIMEOUT must be a positive duration"));
}
