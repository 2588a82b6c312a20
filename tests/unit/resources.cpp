#define CAF_SUITE resources

#include "base/text.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

std::string fields_at(finding::severity level, kind what, const stored_object& stored) {
  std::vector<std::string> fields;
  const auto parsed = parse_resource(what, stored.json);
  for (const auto& found : parsed->findings)
    if (found.level == level)
      fields.push_back(found.field);
  return join(fields, " ");
}

std::string invalid_fields(kind what, const stored_object& stored) {
  return fields_at(finding::severity::invalid, what, stored);
}

} // namespace

CAF_TEST(zero_means_the_default_except_for_the_idle_timeout) {
  const auto scaling =
      make_function(R"("concurrency": 0, "requestsPerPod": 0, "idletimeout": 0)")->scaling();
  CAF_CHECK_EQUAL(scaling.max_workers, 500U);
  CAF_CHECK_EQUAL(scaling.slots_per_worker, 1U);
  CAF_CHECK(scaling.idle_timeout == 0s);
  CAF_CHECK(make_function()->scaling().idle_timeout == 120s);
}

CAF_TEST(the_zero_values_of_go_clients_read_as_unset) {
  const auto stored = object("p", R"("environment": {"name": "e", "namespace": ""},
      "source": {"checksum": {}}, "buildcmd": null,
      "deployment": {"type": "literal", "literal": "eA==", "url": "", "checksum": {"type": ""}})");
  const auto parsed = parse_as<package>(kind::package, stored.json);
  CAF_CHECK(parsed.findings.empty());
  CAF_CHECK(!parsed.spec.build);
  CAF_CHECK(parsed.spec.deployment && parsed.spec.deployment->literal == "x");
}

CAF_TEST(every_problem_is_reported_with_its_field) {
  const auto stored = function_object(
      "f",
      R"("concurrency": "many", "requestsPerPod": -1, "secrets": [{"name": "s", "namespace": "other"}])");
  CAF_CHECK_EQUAL(invalid_fields(kind::function, stored),
                  "spec.concurrency spec.requestsPerPod spec.secrets[0].namespace");
}

CAF_TEST(an_unsafe_pod_is_invalid_and_a_bare_one_is_silent) {
  CAF_CHECK_EQUAL(
      invalid_fields(kind::function, function_object("f", R"("podspec": {"hostPID": true})")),
      "spec.podspec.hostPID");
  const auto bare =
      function_object("f", R"("podspec": {"containers": [{"name": "f", "resources": {}}]})");
  CAF_CHECK_EQUAL(fields_at(finding::severity::ignored, kind::function, bare), "");
}

CAF_TEST(a_key_that_could_leave_its_folder_is_invalid) {
  for (const std::string key : {"..", "../x", "a/b", ""}) {
    const stored_object secret{
        {}, 1, R"({"metadata": {"name": "s"}, "stringData": {")" + key + R"(": "x"}})"};
    CAF_CHECK_EQUAL(invalid_fields(kind::secret, secret), "stringData[" + key + "]");
  }
}

CAF_TEST(durations_follow_go) {
  CAF_CHECK(parse_duration("1m30s") == 90s);
  CAF_CHECK(parse_duration("1.5h") == 90min);
  CAF_CHECK(parse_duration("50µs") == 50us);
  for (const auto* bad : {"", "5", "s", "-1s", "1d", "1..2s", "9999999999h"})
    CAF_CHECK(!parse_duration(bad));
}

CAF_TEST(base64_is_strict_but_for_line_breaks) {
  for (const std::string bytes : {"", "a", "ab", "abc", "\xff\xfe"})
    CAF_CHECK(base64_decode(base64_encode(bytes)) == bytes);
  CAF_CHECK(base64_decode("YW\r\nJj\n") == "abc");
  for (const auto* bad : {"YQ", "Y=Q=", "YQ=a", "!!!!", "===="})
    CAF_CHECK(!base64_decode(bad));
}

CAF_TEST(broken_utf8_is_replaced_and_the_rest_kept) {
  CAF_CHECK_EQUAL(valid_utf8("é\xff€\xe2\x82"), "é\uFFFD€\uFFFD\uFFFD");
}
