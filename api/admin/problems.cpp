#include "api/admin/problems.hpp"

#include "api/actor_tree.hpp"
#include "api/admin/exposition.hpp"
#include "base/disk.hpp"
#include "base/text.hpp"
#include "ledger/service.hpp"

#include <fmt/core.h>

namespace troupe::api {

namespace {

/// Below the time for which another node waits for this one's view.
constexpr duration ledger_check_limit = 1s;

/// That of the data folder, or on a cluster that of the archives' volume.
std::optional<disk_space> disk_of(const context& api) {
  return measure_disk(api.config.archives_dir);
}

std::string describe_full(const context& api, const disk_space& disk) {
  const auto left = disk.is_out_of_files ? "it has no inodes left"
                                         : std::to_string(disk.available >> 10U) + " KiB are left";
  return fmt::format("node {}: the disk is full ({}), so {} fail or soon will; free some space on "
                     "the disk of {}",
                     api.node.name(), left,
                     api.config.can.run_pods ? "uploads, builds and new static sites"
                                             : "changes, builds, cold starts and timers",
                     api.config.archives_dir.string());
}

/// It asks the ledger anew, since an idle node would hear neither of an outage nor of its end.
std::string trouble_of_ledger(const context& api) {
  if (api.config.ledger == nullptr)
    return {};
  // A ledger that is merely busy has no trouble, so the result does not count.
  (void)attempt([&] {
    return api.config.ledger->run(
        ledger::access::read, [](ledger::transaction& records) { return records.header(); },
        ledger_check_limit);
  });
  return api.config.ledger->trouble();
}

void add_failing_pools(const context& api, json::array& problems) {
  auto tree = api.node.actors({"pool"});
  std::vector<actor_entry*> pools;
  // The trouble of a function's own pool shows in the function's state.
  for (auto& one : tree.actors())
    if (one.actor.kind == "pool" && std::ranges::count(one.actor.name, '/') == 1)
      pools.push_back(&one);
  tree.ask(pools);
  for (const auto* one : pools)
    if (const auto trouble = text_at(one->state, {"trouble"}); !trouble.empty())
      problems.emplace_back(valid_utf8("pool " + one->actor.name + ": " + trouble));
}

} // namespace

json::array problems_of_node(const context& api, bool with_pools) {
  json::array problems;
  if (const auto disk = disk_of(api); disk && disk->is_full())
    problems.emplace_back(valid_utf8(describe_full(api, *disk)));
  if (const auto trouble = trouble_of_ledger(api); !trouble.empty())
    problems.emplace_back(valid_utf8(
        fmt::format("node {}: the ledger does not work, so stored calls wait or get 503: {}",
                    api.node.name(), trouble)));
  if (api.config.certificate_problems)
    for (const auto& sentence : api.config.certificate_problems())
      problems.emplace_back(sentence);
  if (with_pools)
    add_failing_pools(api, problems);
  return problems;
}

void write_disk(const context& api, exposition& out) {
  const auto disk = disk_of(api);
  if (!disk)
    return;
  out.gauge("troupe_disk_available_bytes", "Room on the node's disk.").add({}, disk->available);
  out.gauge("troupe_disk_full", "1 while that disk is full.").add({}, disk->is_full() ? 1 : 0);
}

void serve_readiness(const context& api, request& call) {
  if (call.method() != "GET" && call.method() != "HEAD")
    call.refuse_method();
  // Anybody may ask, so the answer names no path.
  if (const auto disk = disk_of(api); disk && disk->is_full())
    throw error{errc::unavailable, "the disk is full; free some space on it"};
  call.begin("text/plain", 0);
}

} // namespace troupe::api
