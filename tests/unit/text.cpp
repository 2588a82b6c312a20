#define CAF_SUITE text

#include "base/terminal.hpp"
#include "base/url.hpp"
#include "cli/redactor.hpp"
#include "net/auth/admin_tokens.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

#include <sstream>

using namespace troupe;

namespace {

constexpr std::string_view awkward = "a\x1b[m\r\n\rü\xc2\x9b\xff\xe2\x82";
constexpr std::string_view spelled = "a\\x1b[m\r\n\\x0dü\\xc2\\x9b\\xff\\xe2\\x82";

} // namespace

CAF_TEST(a_guarded_stream_is_safe_wherever_the_text_is_cut) {
  for (std::size_t cut = 0; cut <= awkward.size(); ++cut) {
    std::ostringstream terminal;
    {
      const terminal_guard guard{terminal};
      terminal << awkward.substr(0, cut) << std::flush << awkward.substr(cut);
    }
    CAF_CHECK_EQUAL(terminal.str(), std::string{spelled});
  }
}

CAF_TEST(safe_json_means_the_same) {
  const json::value text = "\x7f\xc2\x9b\xe2\x81\xa9ü"; // NOLINT(misc-misleading-bidirectional)
  const auto safe = terminal_safe_document(json::serialize(text));
  CAF_CHECK_EQUAL(safe, R"("\u007f\u009b\u2069ü")");
  CAF_CHECK(parse_json(safe) == text);
}

CAF_TEST(secrets_that_overlap_are_both_hidden) {
  cli::redactor secrets;
  for (const auto* secret : {"abcdefgh", "defghijk", "tiny"})
    secrets.learn(secret);
  CAF_CHECK_EQUAL(secrets.scrub_text("<abcdefghijk> tiny http://me:pw@host/a?key=1 z"),
                  "<(hidden)> tiny http://(hidden)@host/a?(hidden) z");
}

CAF_TEST(a_session_cannot_be_extended_and_ends_with_its_admin_token) {
  auto token = net::session_token("admin", {1000});
  CAF_CHECK(net::session_of("admin", token).value().expiry == 1000);
  CAF_CHECK(!net::session_of("admin", token).value().may_read_state);
  CAF_CHECK(!net::session_of("other", token));
  CAF_CHECK(!net::session_of("admin", "state" + token.substr(token.find('.'))));
  CAF_CHECK(!net::session_of("admin", token.replace(token.find("1000"), 1, "9")));
}

CAF_TEST(a_url_is_read_as_people_type_it) {
  const std::string typed = "https://me@corp:100%@[::1]:8443/caf\u00e9 [1]%20.zip?filter[ref]=a|b";
  CAF_CHECK_EQUAL(
      escape_url(typed),
      "https://me%40corp:100%25@[::1]:8443/caf%C3%A9%20%5B1%5D%20.zip?filter%5Bref%5D=a%7Cb");
  CAF_CHECK_EQUAL(shown_url(typed), "https://[::1]:8443/caf%C3%A9%20%5B1%5D%20.zip");
  CAF_CHECK_EQUAL(server_url{"[::1]/api/"}.text(), "http://[::1]:80/api");
  CAF_CHECK_EQUAL(query_parameter("/a?x[0]=1+2%2B", "x[0]"), "1 2+");
  CAF_CHECK(!url_target::parse("/a?x=%zz"));
  CAF_CHECK(test::thrown_by([] { return server_url{"ftp://user:secret@host"}; }).message ==
            "'ftp://host' is not an http or https URL");
}

CAF_TEST(a_members_text_keeps_its_digits) {
  const std::string object =
      R"({"a": {"n": 1}, "n": [0.30000000000000004, 1180591620717411303425],)"
      R"( "big": 1180591620717411303425 , "s": "x\"y"})";
  CAF_CHECK_EQUAL(member_text(object, "n"), "[0.30000000000000004, 1180591620717411303425]");
  CAF_CHECK_EQUAL(member_text(object, "big"), "1180591620717411303425");
  CAF_CHECK_EQUAL(member_text(object, "s"), R"("x\"y")");
  CAF_CHECK_EQUAL(member_text(object, "absent"), "");
}
