#define CAF_SUITE pod_table

#include "k8s/launcher/pod_table.hpp"
#include "k8s/launcher/pod_usage.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::k8s;
using namespace troupe::test;

namespace {

const object_key pool{"default", "hash"};

pod_view running_pod(const std::string& name = "pod") {
  pod_view pod;
  pod.key = {"default", name};
  pod.uid = "uid-" + name;
  pod.pool = pool;
  pod.address = "10.0.0.1";
  pod.container = "first";
  pod.is_ready = true;
  pod.ending = "exited with status 1";
  return pod;
}

template <class News>
std::vector<News> news_in(const std::vector<pod_table::effect>& effects) {
  std::vector<News> found;
  for (const auto& message : all_of<pod_table::tell_pool>(effects))
    if (const auto* news = std::get_if<News>(&message.news))
      found.push_back(*news);
  return found;
}

struct fixture {
  pod_table pods;
  pod_view pod = running_pod();
  function_ptr function = make_function();

  fixture() {
    pods.provision(pool, {0, "spare-", 1}, true);
    (void)pods.settle(start);
  }

  void make_ready() {
    pods.observe(pod, false);
    pods.checked(pod, pod_state::as_labelled, start);
    CAF_REQUIRE(news_in<worker_ready>(pods.settle(start)).size() == 1);
  }

  void begin_load() {
    make_ready();
    pods.receive(load_worker{7, "pod", function}, start);
    CAF_REQUIRE(all_of<pod_table::load_pod>(pods.settle(start)).size() == 1);
  }

  void load() {
    begin_load();
    pods.relabel_ended("pod", std::nullopt, start);
    pods.load_ended("pod", 0ns, start);
    CAF_REQUIRE(all_of<worker_loaded>(pods.settle(start)).size() == 1);
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(pod_table_tests, fixture)

CAF_TEST(a_pod_is_offered_only_once_its_sidecar_says_that_it_is_generic) {
  pods.observe(pod, false);
  const auto seen = pods.settle(start);
  CAF_CHECK(all_of<pod_table::check_pod>(seen).size() == 1);
  CAF_CHECK(news_in<worker_ready>(seen).empty());

  pods.checked(pod, pod_state::unusable, start);
  const auto refused = pods.settle(start);
  CAF_CHECK(news_in<worker_ready>(refused).empty());
  CAF_CHECK(all_of<pod_table::delete_pod>(refused).size() == 1);
}

CAF_TEST(a_restarted_container_is_not_the_loaded_one) {
  load();
  pod.container = "second";
  pods.observe(pod, false);
  const auto effects = pods.settle(start);
  CAF_CHECK(all_of<worker_gone>(effects).size() == 1);
  CAF_CHECK(all_of<pod_table::delete_pod>(effects).size() == 1);
  CAF_CHECK(all_of<pod_table::write_note>(effects).at(0).text == "the worker exited with status 1");
}

CAF_TEST(a_restarted_sidecar_costs_a_loaded_pod_nothing) {
  load();
  pod.is_ready = false;
  pods.observe(pod, false);
  CAF_CHECK(pods.settle(start).empty());
}

CAF_TEST(a_generic_pod_whose_container_restarts_is_withdrawn_and_checked_again) {
  make_ready();
  pod.container = "second";
  pods.observe(pod, false);
  const auto effects = pods.settle(start);
  CAF_CHECK(news_in<worker_gone>(effects).size() == 1);
  CAF_CHECK(all_of<pod_table::check_pod>(effects).size() == 1);
}

CAF_TEST(a_stopped_worker_counts_until_its_pod_is_terminating) {
  load();
  pods.receive(stop_worker{"pod"});
  CAF_CHECK(all_of<worker_gone>(pods.settle(start)).empty());
  pod.is_terminating = true;
  pods.observe(pod, false);
  pods.forget(pod.key);
  CAF_CHECK(all_of<worker_gone>(pods.settle(start)).size() == 1);
}

CAF_TEST(a_load_that_kills_the_runtime_waits_for_the_kubelets_reason) {
  begin_load();
  pods.load_ended("pod", failure{errc::unavailable, "silence"}, start);
  CAF_CHECK(all_of<load_failed>(pods.settle(start)).empty());
  pod.container.clear();
  pods.observe(pod, false);
  const failure expected{errc::load_failed,
                         "while loading the code, the worker exited with status 1"};
  CAF_CHECK(all_of<load_failed>(pods.settle(start)).at(0).why == expected);
}

CAF_TEST(callers_wait_for_the_relabel_if_a_deletion_could_cut_them_off) {
  pod.drain_time = 60s;
  begin_load();
  pods.load_ended("pod", 0ns, start);
  CAF_CHECK(pods.settle(start).empty());
  pods.relabel_ended("pod", std::nullopt, start);
  CAF_CHECK(all_of<worker_loaded>(pods.settle(start)).size() == 1);
}

CAF_TEST(otherwise_they_go_ahead_and_a_lost_relabel_only_drains_the_pod) {
  pod.drain_time = 360s;
  begin_load();
  pods.load_ended("pod", 0ns, start);
  CAF_CHECK(all_of<worker_loaded>(pods.settle(start)).size() == 1);
  pods.relabel_ended("pod", failure{errc::worker_lost, "gone"}, start);
  const auto effects = pods.settle(start);
  CAF_CHECK(all_of<worker_gone>(effects).size() == 1);
  CAF_CHECK(!all_of<pod_table::delete_pod>(effects).at(0).at_once);
}

CAF_TEST(a_load_ends_at_its_deadline) {
  begin_load();
  const auto effects = pods.settle(pods.next_deadline(start));
  CAF_CHECK(
      contains(all_of<load_failed>(effects).at(0).why.message, "SpecializationTimeout of 120s"));
  CAF_CHECK(all_of<pod_table::delete_pod>(effects).at(0).at_once);
}

CAF_TEST(a_deployment_does_not_shrink_while_one_of_its_pods_is_being_taken) {
  begin_load();
  pods.provision(pool, {0, "spare-", 0}, false);
  CAF_CHECK(all_of<pod_table::scale_pool>(pods.settle(start + 1s)).empty());
  pod.is_taken = true;
  pods.observe(pod, false);
  CAF_CHECK(all_of<pod_table::scale_pool>(pods.settle(start + 1s)).at(0).replicas == 0);
}

CAF_TEST(of_the_taken_pods_found_at_the_start_only_the_proven_are_adopted) {
  auto stray = running_pod("stray");
  pod.is_taken = stray.is_taken = true;
  pod.loaded = {"pod", {}, "uid-f", "revision"};
  pods.observe(pod, true);
  pods.observe(stray, true);
  const auto deleted = all_of<pod_table::delete_pod>(pods.settle(start));
  CAF_CHECK(deleted.size() == 1 && deleted.front().pod.key.name == "stray");
  CAF_CHECK(pods.is_adopting());

  pods.checked(pod, pod_state::as_labelled, start);
  CAF_CHECK(!pods.is_adopting());
  CAF_CHECK(pods.entries().at("pod").stage == pod_table::phase::loaded);
}

CAF_TEST(a_pod_that_does_not_answer_is_given_up_only_if_another_does) {
  pod.is_taken = true;
  pod.loaded = {"pod", {}, "uid-f", "revision"};
  pods.observe(pod, true);
  (void)pods.settle(start);
  CAF_CHECK(pods.next_deadline(start) == start + 5s);
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start + 5s)).empty());
  const auto other = running_pod("other");
  pods.observe(other, true);
  pods.checked(other, pod_state::as_labelled, start + 5s);
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start + 5s)).size() == 1);
  CAF_CHECK(!pods.is_adopting());
}

CAF_TEST(a_generic_pod_that_the_kubelet_evicted_is_deleted_and_troubles_no_pool) {
  pod.is_finished = true;
  pod.trouble = start_failed{{errc::load_failed, "exited"}};
  pods.observe(pod, false);
  const auto effects = pods.settle(start);
  CAF_CHECK(all_of<pod_table::delete_pod>(effects).size() == 1);
  CAF_CHECK(news_in<start_failed>(effects).empty());
}

CAF_TEST(a_check_that_succeeds_after_one_that_failed_leaves_no_deadline) {
  pods.observe(pod, false);
  pods.checked(pod, failure{}, start);
  pods.checked(pod, pod_state::as_labelled, start);
  (void)pods.settle(start);
  CAF_CHECK(pods.settle(start + 1h).empty());
}

CAF_TEST(a_pod_that_stays_unready_without_saying_why_is_named) {
  pod.is_ready = false;
  pods.observe(pod, false);
  CAF_CHECK(pods.settle(start).empty());
  const auto told = news_in<start_failed>(pods.settle(pods.next_deadline(start))).at(0);
  CAF_CHECK(told.is_worth_waiting &&
            contains(told.why.message, "kubectl describe pod -n default pod"));
  CAF_CHECK(pods.next_deadline(start + 1min) == never);
}

CAF_TEST(a_ready_pod_has_crashed_if_its_runtime_ends_but_not_if_it_is_deleted) {
  make_ready();
  pod.is_ready = false;
  pod.container.clear();
  pods.observe(pod, false);
  CAF_CHECK(contains(news_in<worker_crashed>(pods.settle(start)).at(0).cause, "status 1"));

  pod = running_pod();
  make_ready();
  pod.container.clear();
  pod.is_terminating = true;
  pods.observe(pod, false);
  CAF_CHECK(news_in<worker_crashed>(pods.settle(start)).empty());
}

CAF_TEST(a_pods_usage_is_that_of_its_containers_without_the_sidecar) {
  const auto measured = usage_in(parse_json(R"({"items": [{"metadata": {"name": "pod"},
    "containers": [{"name": "python", "usage": {"cpu": "250000000n", "memory": "2048Ki"}},
                   {"name": "proxy", "usage": {"cpu": "500m", "memory": "1Mi"}},
                   {"name": "fetcher", "usage": {"cpu": "1", "memory": "1Gi"}}]}]})"));
  const auto& usage = measured.workers.at("pod");
  CAF_CHECK(usage.memory_bytes == 3U << 20U && !usage.cpu_seconds);
  CAF_CHECK(usage.cpu_percent > 74.9 && usage.cpu_percent < 75.1);
}

CAF_TEST(a_pod_of_another_namespace_joins_no_pool_of_this_one) {
  pod.key.ns = pod.pool.ns = "other";
  pods.observe(pod, false);
  pods.checked(pod, pod_state::as_labelled, start);
  CAF_CHECK(all_of<pod_table::tell_pool>(pods.settle(start)).at(0).pool != pool);
}

CAF_TEST(a_fresh_list_finds_the_pods_that_went_meanwhile) {
  load();
  pods.keep_only("other", {});
  CAF_CHECK(pods.settle(start).empty());
  pods.keep_only("", {});
  CAF_CHECK(all_of<worker_gone>(pods.settle(start)).size() == 1);
}

CAF_TEST(trouble_is_told_once_and_only_while_no_pod_is_ready) {
  auto broken = running_pod("broken");
  broken.is_ready = false;
  broken.trouble = start_failed{{errc::load_failed, "cannot pull"}};
  make_ready();
  pods.observe(broken, false);
  CAF_CHECK(news_in<start_failed>(pods.settle(start)).empty());
  pods.forget(pod.key);
  CAF_CHECK(news_in<start_failed>(pods.settle(start)).size() == 1);
  CAF_CHECK(pods.settle(start).empty());
}

CAF_TEST(a_functions_own_pods_are_made_once_and_ended_if_nobody_waits) {
  pods.provision(pool, {1, "own-"}, false);
  const auto ordered = all_of<pod_table::create_pod>(pods.settle(start));
  CAF_REQUIRE(ordered.size() == 1);
  CAF_CHECK(all_of<pod_table::create_pod>(pods.settle(start + 5s)).empty());

  pod = running_pod(ordered.front().name);
  pod.is_standalone = true;
  pod.is_ready = false;
  pods.observe(pod, false);
  CAF_CHECK(pods.settle(start + 50s).empty());
  pods.provision(pool, {0, "own-"}, false);
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start + 50s)).size() == 1);
}

CAF_TEST(a_burst_gets_spare_pods_at_once_which_go_only_after_a_quiet_while) {
  pods.provision(pool, {1, "spare-", 1}, false);
  const auto grown = pods.settle(start);
  CAF_CHECK(all_of<pod_table::scale_pool>(grown).at(0).replicas == 1U);
  pod = running_pod(all_of<pod_table::create_pod>(grown).at(0).name);
  pod.is_standalone = true;
  make_ready();

  pods.provision(pool, {0, "spare-", 1}, false);
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start)).empty());
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start + 29s)).empty());
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start + 30s)).at(0).at_once);
}

CAF_TEST(only_a_pod_that_never_served_loses_the_grace_that_its_deployment_gave_it) {
  make_ready();
  pod.is_terminating = true;
  pods.observe(pod, false);
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start)).at(0).is_unused);

  pods.forget(pod.key);
  pod = running_pod();
  load();
  pod.is_terminating = true;
  pods.observe(pod, false);
  CAF_CHECK(!all_of<pod_table::delete_pod>(pods.settle(start)).at(0).is_unused);
}

CAF_TEST(a_refused_pod_is_reported_and_tried_again_after_a_pause) {
  pods.provision(pool, {1, "own-"}, false);
  const auto order = all_of<pod_table::create_pod>(pods.settle(start)).at(0);
  pods.creation_failed(order, {errc::unavailable, "no answer"}, start);
  const auto effects = pods.settle(start);
  CAF_CHECK(news_in<start_failed>(effects).at(0).is_worth_waiting);
  CAF_CHECK(all_of<pod_table::create_pod>(effects).empty());
  CAF_CHECK(all_of<pod_table::create_pod>(pods.settle(start + 1s)).size() == 1);
}

CAF_TEST(a_pod_that_the_kubelet_rejects_fails_the_claims_instead_of_being_replaced_for_ever) {
  pods.provision(pool, {1, "own-"}, false);
  pod = running_pod(all_of<pod_table::create_pod>(pods.settle(start)).at(0).name);
  pod.is_standalone = pod.is_finished = true;
  pods.observe(pod, false);
  CAF_CHECK(!news_in<start_failed>(pods.settle(start)).at(0).is_worth_waiting);
}

CAF_TEST(an_unloaded_pod_that_a_predecessor_made_is_deleted) {
  pod.pool.name = "closed";
  pod.is_standalone = true;
  pods.observe(pod, true);
  CAF_CHECK(all_of<pod_table::delete_pod>(pods.settle(start)).size() == 1);
}

CAF_TEST_FIXTURE_SCOPE_END()
