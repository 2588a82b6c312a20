#define CAF_SUITE api

#include "api/archive_claims.hpp"
#include "api/multipart.hpp"
#include "api/patch.hpp"
#include "api/selector.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

std::string patched(const char* document, const std::string& operations) {
  auto value = parse_json(document);
  api::apply_json_patch(value, parse_json(operations));
  return json::serialize(value);
}

std::string form_field(std::string_view form, std::size_t step) {
  std::string content;
  const auto source = [&](std::string& piece) {
    const auto next = form.substr(0, step);
    form.remove_prefix(next.size());
    piece += next;
    return !next.empty();
  };
  api::read_form_field(R"(multipart/form-data; boundary="b")", "file", source,
                       [&](std::string_view piece) { content += piece; });
  return content;
}

} // namespace

CAF_TEST(a_json_patch_has_all_six_operations) {
  CAF_CHECK_EQUAL(patched(R"({"a/b": [1, 2, 3]})", R"([
      {"op": "test", "path": "/a~1b/0", "value": 1}, {"op": "remove", "path": "/a~1b/0"},
      {"op": "replace", "path": "/a~1b/0", "value": 9}, {"op": "add", "path": "/a~1b/-", "value": 4},
      {"op": "move", "from": "/a~1b", "path": "/c"}, {"op": "copy", "from": "/c/1", "path": "/c/0"}])"),
                  R"({"c":[3,9,3,4]})");
  const auto failed = thrown_by([] { patched("{}", R"([{"op": "remove", "path": "/x"}])"); });
  CAF_CHECK_EQUAL(failed.message, "operation 1 of the patch: there is nothing at '/x'");
}

CAF_TEST(a_patch_that_doubles_its_object_again_and_again_is_refused) {
  std::string doubling = "[";
  for (int i = 0; i < 60; ++i)
    doubling += R"({"op": "copy", "from": "/a", "path": "/a/-"},)";
  doubling.back() = ']';
  CAF_CHECK(
      contains(thrown_by([&] { patched(R"({"a": ["text"]})", doubling); }).message, "copies more"));
}

CAF_TEST(a_namespace_that_is_no_longer_served_keeps_its_claim_on_an_archive) {
  api::archive_claims first{""};
  first.update("id", {}, {"kept", "dropped"}, false);
  api::archive_claims successor{first.text()};
  successor.update("id", {}, {"kept"}, false);
  successor.update("id", {"kept"}, {}, false);
  CAF_CHECK(successor.is_claimed("id"));

  successor.update("id", {}, {"dropped"}, false);
  successor.update("id", {"dropped"}, {}, false);
  CAF_CHECK(!successor.is_claimed("id"));
}

CAF_TEST(label_selectors_follow_kubernetes) {
  const stored_object web{{}, 1, R"({"metadata": {"labels": {"tier": "web", "empty": ""}}})"};
  for (const auto* text : {"", "tier", "tier==web", "tier in (db, web),!old", "old!=x", "empty="})
    CAF_CHECK(api::selector(text, "").matches(web));
  for (const auto* text : {"!tier", "tier=db", "tier notin (web)", "old=", "tier=web,old"})
    CAF_CHECK(!api::selector(text, "").matches(web));
  for (const auto* text : {"a b", "a in b", "!a=b", "=a"})
    CAF_CHECK(thrown_by([&] { return api::selector{text, ""}; }).code == errc::bad_request);
}

CAF_TEST(a_form_field_is_found_wherever_the_pieces_break) {
  const std::string form =
      "--b\r\nContent-Disposition: form-data; name=\"other\"; filename=\"file\"\r\n\r\nno"
      "\r\n--b\r\ncontent-disposition: form-data; name=\"file\"\r\n\r\nx\r\n--\r\ny"
      "\r\n--b--\r\n";
  for (const std::size_t step : {1, 2, 3, 7, 1000})
    CAF_CHECK_EQUAL(form_field(form, step), "x\r\n--\r\ny");
  CAF_CHECK(contains(thrown_by([&] { form_field(form.substr(0, form.size() - 8), 9); }).message,
                     "ends before"));
}
