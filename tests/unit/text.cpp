#define CAF_SUITE text

#include "cli/redactor.hpp"
#include "cli/terminal.hpp"
#include "messages/session_token.hpp"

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
      const cli::terminal_guard guard{terminal};
      terminal << awkward.substr(0, cut) << std::flush << awkward.substr(cut);
    }
    CAF_CHECK_EQUAL(terminal.str(), std::string{spelled});
  }
}

CAF_TEST(safe_json_means_the_same) {
  const json::value text = "\x7f\xc2\x9b\xe2\x81\xa9ü"; // NOLINT(misc-misleading-bidirectional)
  const auto safe = cli::terminal_safe_document(json::serialize(text));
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
  auto token = session_token("admin", 1000);
  CAF_CHECK(expiry_of_session("admin", token) == 1000);
  CAF_CHECK(!expiry_of_session("other", token));
  CAF_CHECK(!expiry_of_session("admin", token.replace(token.find("1000"), 1, "9")));
}
