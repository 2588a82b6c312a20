#define CAF_SUITE serialization

#include "base/digest.hpp"
#include "messages/protocols/link.hpp"

#include <caf/test/dsl.hpp>

using namespace troupe;

namespace {

struct fixture : test_coordinator_fixture<> {
  const holder who{"router", "uid"};
  const lease terms{1, "worker", "revision", {"10.0.0.1", 8888}, 2};
  hello greeting{{"node", "life", "v1", role_set::all(), {2, 3}}, "other", 4, true};

  // No field has its default, so that one left out of `inspect` changes the digest below.
  const std::vector<link_message> samples{held_roles{1, 2, 3},
                                          goodbye{true},
                                          goodbye_heard{},
                                          http_query{1, "GET", "/admin/actors"},
                                          http_reply{1, 200, "{}"},
                                          router_joined{"router"},
                                          router_reported{"router"},
                                          holdings{who, 5, {terms, terms}, {"broken"}},
                                          lookup{who, "revision", 3, 4},
                                          lease_returned{who, 1, 2, worker_health::broken},
                                          lease_kept{who, 1, 2s},
                                          slots_offered{who},
                                          holdings_noted{who, 5},
                                          lookup_answered{who, 3, {terms}, 2s, 1s, 6, 7},
                                          lookup_failed{who, 3, {errc::load_failed, "why"}, 1s, 6},
                                          lease_recalled{who, 1, 5s},
                                          lease_resized{who, 1, -9},
                                          slots_wanted{who, "revision", 2, 5s}};

  const std::vector<link_message> call_samples{
      function_call{1, {{"ns", "f"}}, "PUT", "/path", {{"a", "b"}}, "body", true},
      call_result{1, call_disposition::failed, "why", 500, {{"a", "b"}}, "body"},
      call_withdrawn{1}};

  const object_key key{"ns", "name"};
  const std::vector<link_message> samples_since_3{
      query_sent{1, count_calls{key, "f"}},
      query_sent{1, await_change{"functions", key, 2}},
      query_sent{1, describe_node{}},
      query_sent{1, list_actors{{"kind"}, {"name"}, "parent", 2, "ns", "search", 3, 4}},
      query_sent{1, activity_query{2, 3, "uid"}},
      query_sent{1, restart_actor{"kind", "name"}},
      query_sent{1, drain_node{}},
      query_sent{1, set_log_level{"info"}},
      query_sent{1, recycle_workers{key}},
      query_sent{1, read_log{"uid", 2, 3, 4, "worker", 5, "grep", "id", line_level::warn}},
      query_sent{1, history_query{"uid", 2, 3}},
      query_answered{1, failure{errc::not_found, "why"}},
      query_answered{1, acknowledged{}},
      query_answered{1, node_view{"{}"}},
      query_answered{1, call_counts{"id", 3, 2}},
      query_answered{1, workers_recycled{2}},
      query_answered{1, log_lines{{{2, 3, "worker", "text", "id", line_level::warn}}, 4, 5, true}},
      routed_call{{1,
                   {{"ns", "f"}},
                   "PUT",
                   "/",
                   {},
                   "body",
                   true,
                   {"id", 2, 3, true, "host", "/mount", call_kind::run},
                   {"key", "who", "reader", "/{id}", true, true}}}};

  template <class Message>
  std::string digest_of(const Message& message) {
    const auto bytes = serialize(message);
    return sha256{}.add_parts({{bytes.data(), bytes.size()}}).hex().substr(0, 16);
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(serialization_tests, fixture)

CAF_TEST(every_message_survives_the_wire) {
  auto all = samples;
  all.insert(all.end(), call_samples.begin(), call_samples.end());
  all.insert(all.end(), samples_since_3.begin(), samples_since_3.end());
  using caf::detail::tl_size;
  CAF_REQUIRE_EQUAL(all.size(), tl_size<link_message::types>::value - 2 +
                                    tl_size<node_query::types>::value +
                                    tl_size<node_reply::types>::value);
  for (const auto& message : all) {
    envelope sent{7, message};
    auto arrived = roundtrip(sent);
    CAF_CHECK(arrived.content.index() == message.index());
    CAF_CHECK(caf::deep_to_string(arrived) == caf::deep_to_string(sent));
  }
  CAF_CHECK(caf::deep_to_string(roundtrip(greeting)) == caf::deep_to_string(greeting));
}

CAF_TEST(hello_never_changes) {
  const auto digest = digest_of(greeting);
  CAF_CHECK_EQUAL(digest, "c627824668e645ac");
}

// If this fails, nodes of two releases would misread each other: see `link_protocol`.
CAF_TEST(the_messages_of_protocol_2_never_change) {
  const auto digest = digest_of(samples) + ' ' + digest_of(call_samples);
  CAF_CHECK_EQUAL(digest, "7f3d34e6335c5e20 6ad4544b62b6fc45");
}

CAF_TEST(the_messages_of_protocol_3_never_change) {
  const auto digest = digest_of(samples_since_3);
  CAF_CHECK_EQUAL(digest, "744aef2e4fbeef0e");
}

CAF_TEST_FIXTURE_SCOPE_END()

CAF_TEST(an_endpoint_reads_as_in_a_url) {
  const endpoint v4{"10.0.0.1", 8888};
  const endpoint v6{"fd00::1", 8888};
  const endpoint path{"/run/a:b/socket", 0};
  CAF_CHECK_EQUAL(v4.text(), "10.0.0.1:8888");
  CAF_CHECK_EQUAL(v6.text(), "[fd00::1]:8888");
  CAF_CHECK_EQUAL(path.text(), "/run/a:b/socket");
}
