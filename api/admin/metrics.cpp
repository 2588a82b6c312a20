// `/metrics`: this node's own figures. Each is read from whatever owns it, so a series ends with
// its function, pool or trigger, and there is no registry to clean. docs/monitoring.md lists them.

#include "api/actor_tree.hpp"
#include "api/admin/backlogs.hpp"
#include "api/admin/exposition.hpp"
#include "api/admin/listings.hpp"
#include "api/admin/problems.hpp"
#include "base/build_info.hpp"
#include "base/digest.hpp"
#include "base/files.hpp"
#include "dispatch/route_table.hpp"
#include "dispatch/traffic_meter.hpp"
#include "messages/protocols/fleets.hpp"

#include <sys/stat.h>

namespace troupe::api {

namespace {

/// Scrapes need no token, so they must not be able to use up the API's threads.
constexpr int max_scrapes = 4;

labels labels_of(const object_key& function) {
  const auto [name, version] = split_qualified(function.name);
  const auto plain = labels{"function_namespace", function.ns}.with("function_name", name);
  return version.empty() ? plain : plain.with("function_version", version);
}

std::string code_of(int status) {
  return std::to_string(status) + (status < 100 ? "xx" : "");
}

struct called_function {
  labels name;
  std::size_t waiting = 0;
  std::uint64_t lookups = 0;
  std::uint64_t coalesced = 0;
  latency_histogram waits;
  std::vector<dispatch::call_series> series;
};

std::vector<called_function> called_functions(const dispatch::route_table& table) {
  std::vector<called_function> all;
  table.for_each_board([&](const dispatch::board_ptr& board) {
    std::optional<called_function> one;
    board->meter().read([&](const dispatch::function_figures& figures) {
      one = {{}, 0, figures.lookups, figures.coalesced, figures.waits, figures.series};
    });
    if (const auto function = one ? board->function() : nullptr; one && function) {
      one->name = labels_of(function->key());
      one->waiting = board->waiting();
      all.push_back(std::move(*one));
    }
  });
  return all;
}

void write_calls(const std::vector<called_function>& functions, exposition& out) {
  const auto for_each_status = [&](auto write) {
    for (const auto& function : functions)
      for (const auto& series : function.series)
        for (const auto& [status, latencies] : series.statuses)
          write(function.name.with("path", series.route)
                    .with("method", series.method)
                    .with("code", code_of(status)),
                status, latencies);
  };
  out.counter("fission_function_calls_total", "Calls that have ended.");
  for_each_status([&](const labels& of, int, auto& times) { out.add(of, times.count()); });
  out.counter("fission_function_errors_total", "Calls with a status of 400 or more.");
  for_each_status([&](const labels& of, int status, auto& times) {
    if (status >= (status < 100 ? 4 : 400))
      out.add(of, times.count());
  });
  out.histograms("fission_function_overhead_seconds", "Time until a call's response began.");
  for_each_status([&](const labels& of, int, auto& times) { out.add(of, times); });

  const auto for_each_board = [&](auto member) {
    for (const auto& function : functions)
      out.add(function.name, function.*member);
  };
  out.histograms("troupe_function_queue_wait_seconds", "Waits of calls that found no free slot.");
  for_each_board(&called_function::waits);
  out.gauge("troupe_function_waiting_calls", "Calls that wait for a slot.");
  for_each_board(&called_function::waiting);
  out.counter("troupe_function_lookups_total", "Requests to the pool manager for workers.");
  for_each_board(&called_function::lookups);
  out.counter("troupe_function_coalesced_calls_total", "Calls that joined another's lookup.");
  for_each_board(&called_function::coalesced);
}

std::string_view path_of_miss(int status) {
  if (status == 404)
    return "<not found>";
  return status == 405 ? "<method not allowed>" : "<refused>";
}

/// Labelled by function too: a sum over a route's functions would fall when one is deleted.
void write_requests(const context& api, const std::vector<called_function>& functions,
                    exposition& out) {
  std::map<labels, std::uint64_t> requests;
  std::map<labels, latency_histogram> durations;
  std::map<labels, std::uint64_t> open;
  for (const auto& function : functions) {
    for (const auto& series : function.series) {
      if (series.route.empty())
        continue;
      const auto route = function.name.with("path", series.route).with("method", series.method);
      durations[route] += series.durations;
      open[route] += series.open;
      for (const auto& [status, latencies] : series.statuses)
        requests[route.with("code", code_of(status))] += latencies.count();
    }
  }
  std::map<labels, std::uint64_t> failures;
  for (const auto& meter : *api.config.meters) {
    const auto figures = meter.read();
    for (const auto& [miss, count] : figures.misses)
      requests[labels{"path", path_of_miss(miss.first)}
                   .with("method", miss.second)
                   .with("code", code_of(miss.first))] += count;
    for (const auto& [why, count] : figures.failures)
      failures[labels{"component", why.first}.with("reason", why.second)] += count;
  }
  out.counter("http_requests_total", "Requests for a route, and those that matched none.")
      .add_all(requests);
  out.histograms("http_requests_duration_seconds", "Time until a response ended.")
      .add_all(durations);
  out.gauge("http_requests_in_flight", "Requests that are open.").add_all(open);
  out.counter("fission_invocation_failures_total", "Calls that got no answer from their function.")
      .add_all(failures);
}

void write_workers(const fleet_survey& survey, exposition& out) {
  const auto for_each_fleet = [&](auto figure) {
    for (const auto& [uid, fleet] : survey.fleets)
      out.add(labels_of(fleet.function), figure(fleet));
  };
  out.counter("fission_function_cold_starts_total", "Workers that loaded the function.");
  for_each_fleet([](const auto& fleet) { return fleet.starts.succeeded; });
  out.counter("fission_function_cold_start_errors_total", "Starts and loads that failed.");
  for_each_fleet([](const auto& fleet) { return fleet.starts.failed; });
  out.histograms("fission_function_running_seconds", "Lifetimes of workers that have ended.");
  for_each_fleet([](const auto& fleet) { return fleet.starts.lifetimes; });
  out.gauge("troupe_function_workers", "Workers that have the function loaded.");
  for_each_fleet([](const auto& fleet) { return fleet.size; });
  out.histograms("troupe_cold_start_seconds", "The phases of cold starts.");
  out.add({"phase", "waiting"}, survey.starts.waiting);
  out.add({"phase", "fetching"}, survey.starts.fetching);
  out.add({"phase", "loading"}, survey.starts.loading);
}

void write_states(const std::vector<std::pair<object_key, function_state>>& functions,
                  exposition& out) {
  out.gauge("troupe_functions", "Functions in each state.");
  for (const auto& [state, name] : function_states)
    out.add({"state", name},
            std::ranges::count(functions, state, [](auto& one) { return one.second; }));
  out.gauge("troupe_function_unhealthy",
            "1 for a function that is broken, stuck, failing or outdated.");
  for (const auto& [key, state] : functions)
    if (state <= function_state::failing)
      out.add(labels_of(key).with("state", name_of(state)), std::int64_t{1});
}

/// Asks the actors of these kinds for their state, and returns those that answered.
std::vector<actor_entry*> ask_kinds(actor_tree& tree, const std::vector<std::string>& kinds) {
  std::vector<actor_entry*> chosen;
  for (auto& one : tree.actors())
    if (is_among(kinds, one.actor.kind))
      chosen.push_back(&one);
  tree.ask(chosen);
  std::erase_if(chosen, [](const actor_entry* one) { return !one->error.empty(); });
  return chosen;
}

/// One figure of the actors' states. Those with the same labels add up: an environment whose
/// runtime has just changed has two pools for a moment.
std::map<labels, std::int64_t> sums_of(const std::vector<actor_entry*>& actors,
                                       labels (*labels_for)(const actor_entry&),
                                       std::string_view field) {
  std::map<labels, std::int64_t> sums;
  for (const auto* one : actors)
    sums[labels_for(*one)] += number_at(one->state, {field});
  return sums;
}

void write_pools(actor_tree& tree, exposition& out) {
  const auto pools = ask_kinds(tree, {"pool"});
  const auto by_name = [](const actor_entry& one) { return labels{"pool", one.actor.name}; };
  out.gauge("troupe_pool_size", "Generic workers that a pool should have.")
      .add_all(sums_of(pools, by_name, "size"));
  out.gauge("troupe_pool_ready_workers", "Generic workers that are ready.")
      .add_all(sums_of(pools, by_name, "ready"));
  out.gauge("troupe_pool_waiting_claims", "Cold starts that wait for a generic worker.")
      .add_all(sums_of(pools, by_name, "waiting"));
  out.gauge("troupe_pool_failing", "1 while a pool's workers do not start, or do not last.")
      .add_all(sums_of(pools, by_name, "failing"));
}

labels labels_of_trigger(std::string_view key) {
  const auto parts = split(key, '/');
  return labels{"trigger_namespace", parts.front()}.with("trigger_name", parts.back());
}

void write_triggers(actor_tree& tree, exposition& out) {
  const auto parents = ask_kinds(tree, {"triggers"});
  if (parents.empty())
    return;
  const auto all = ask_kinds(tree, {"timer", "watch", "queue"});
  const auto by_name = [](const actor_entry& one) {
    return labels_of_trigger(one.actor.name).with("kind", one.actor.kind);
  };
  // The events of built-in topics are counted as stored calls.
  auto counting = all;
  std::erase_if(counting,
                [](const auto* one) { return value_at(one->state, {"delivered"}).is_null(); });
  out.counter("troupe_trigger_delivered_total", "Events whose call succeeded.")
      .add_all(sums_of(counting, by_name, "delivered"));
  out.counter("troupe_trigger_failed_total", "Events whose call failed for good.")
      .add_all(sums_of(counting, by_name, "failed"));
  const auto& not_ready = members_at(parents.front()->state, {"notReady"});
  std::map<labels, std::int64_t> ready;
  std::map<labels, std::int64_t> backlog;
  for (const auto* one : all) {
    ready[by_name(*one)] = 1;
    if (!value_at(one->state, {"backlog"}).is_null())
      backlog[by_name(*one)] = number_at(one->state, {"backlog"});
  }
  for (const auto& verdict : not_ready) {
    const auto title = split(verdict.key(), ' ');
    ready[labels_of_trigger(title.back()).with("kind", title.front())] = 0;
  }
  out.gauge("troupe_trigger_ready", "1 while a trigger's Ready condition is true.").add_all(ready);
  out.gauge("troupe_trigger_backlog", "Events that the node holds.").add_all(backlog);

  std::int64_t in_process = 0;
  std::map<labels, std::int64_t> processed;
  std::map<labels, std::int64_t> working;
  std::map<labels, std::int64_t> lag;
  for (const auto* one : ask_kinds(tree, {"queue"})) {
    const auto name = labels_of_trigger(one->actor.name);
    in_process += number_at(one->state, {"inFlight"});
    if (!value_at(one->state, {"delivered"}).is_null())
      processed[name] += number_at(one->state, {"delivered"}) + number_at(one->state, {"failed"});
    working[name] = ready[by_name(*one)];
    for (const auto& part : items_at(one->state, {"lag"}))
      lag[name.with("topic", text_at(one->state, {"source"}))
              .with("partition", std::to_string(number_at(part, {"partition"})))] =
          number_at(part, {"messages"});
  }
  out.gauge("fission_mqt_subscriptions", "Queue triggers that run.").add({}, working.size());
  out.gauge("fission_mqt_inprocess", "Messages whose call is open.").add({}, in_process);
  out.counter("fission_mqt_messages_processed_total", "Messages that have ended.")
      .add_all(processed);
  out.gauge("fission_mqt_status", "1 while a queue trigger consumes.").add_all(working);
  out.gauge("fission_mqt_message_lag", "Messages that wait in the broker.").add_all(lag);
}

void write_actors(actor_tree& tree, exposition& out) {
  std::map<labels, std::size_t> living;
  std::map<labels, std::size_t> stuck;
  std::map<labels, std::size_t> mail;
  std::map<labels, std::size_t> restarts;
  std::map<labels, std::size_t> handled;
  for (const auto& one : tree.actors()) {
    const labels of{"kind", one.actor.kind};
    ++living[of];
    stuck[of] += one.is_stuck() ? 1 : 0;
    mail[of] += one.stats().mailbox_depth();
    restarts[of] += one.actor.restarts;
    // A sum over actors that come and go would be no counter.
    if (one.depth < 2)
      handled[of] = one.stats().handled();
  }
  out.gauge("troupe_actors", "Actors that run.").add_all(living);
  out.gauge("troupe_actors_stuck", "Actors that do not answer.").add_all(stuck);
  out.gauge("troupe_actor_mailbox_depth", "Messages that wait.").add_all(mail);
  out.gauge("troupe_actor_restarts", "Restarts of the actors that run.").add_all(restarts);
  out.counter("troupe_actor_messages_total", "Messages that a node's one such actor has handled.")
      .add_all(handled);

  for (const auto* router : ask_kinds(tree, {"router"})) {
    out.gauge("fission_router_routes", "HTTP triggers, and on the internal listener functions.");
    out.add({"listener", "public"}, number_at(router->state, {"triggers"}));
    out.add({"listener", "internal"}, number_at(router->state, {"functions"}));
  }
}

void write_archives(const fs::path& folder, exposition& out) {
  std::size_t count = 0;
  std::uintmax_t bytes = 0;
  std::error_code problem;
  const fs::directory_iterator entries{folder, problem};
  if (problem) // A zero would mislead, so report nothing.
    return;
  for (const auto& entry : entries) {
    if (const auto size = entry.file_size(problem);
        !problem && is_sha256_hex(entry.path().filename().native())) {
      ++count;
      bytes += size;
    }
  }
  out.gauge("fission_archives", "Archives in storage.").add({}, count);
  out.gauge("fission_archive_memory_bytes", "Their size on disk.").add({}, bytes);
}

std::int64_t open_descriptors() {
  // Since Linux 6.2 the folder's size is the number of descriptors, which saves listing it.
  if (struct stat facts = {}; stat("/proc/self/fd", &facts) == 0 && facts.st_size > 0)
    return facts.st_size;
  return std::distance(fs::directory_iterator{"/proc/self/fd"}, {});
}

void write_process(const context& api, exposition& out) {
  const auto memory = read_file("/proc/self/statm");
  const auto pages = parse_integer<std::int64_t>(split(memory, ' ').at(1)).value_or(0);
  out.gauge("process_resident_memory_bytes", "Resident memory.").add({}, pages * getpagesize());
  out.counter("process_cpu_seconds_total", "CPU time.")
      .add({}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  out.gauge("process_open_fds", "Open file descriptors.").add({}, open_descriptors());
  out.gauge("process_start_time_seconds", "Since the epoch.")
      .add({}, api.started.time_since_epoch() / 1s);
  out.gauge("troupe_build_info", "Always 1.").add({"version", this_build().version}, 1);
  out.counter("troupe_access_log_dropped_lines_total", "Lines that could not be written in time.")
      .add({}, api.config.count_dropped_log_lines());
  out.counter("troupe_dropped_spans_total", "Spans that did not reach the collector.")
      .add({}, api.config.count_dropped_spans());
}

} // namespace

void serve_metrics(const context& api, request& call) {
  if (call.method() != "GET" && call.method() != "HEAD")
    call.refuse_method();
  const std::shared_ptr<void> scraping{nullptr, [&](void*) { --api.scrapes; }};
  const auto has_token = equal_secrets(
      net::bearer_token(call.stream().head().find("Authorization")), api.config.admin_token);
  if (++api.scrapes > max_scrapes && !has_token)
    throw refusal{429, "TooManyRequests",
                  std::to_string(max_scrapes) + " scrapes are under way; try again"};

  auto tree = api.node.actors();
  std::optional<fleet_survey> survey;
  std::optional<std::vector<std::pair<object_key, function_state>>> states;
  try {
    if (!ask_kinds(tree, {"pool-manager"}).empty()) {
      survey = api.node.survey({});
      states = states_of_functions(api);
    }
  } catch (const error&) { // The pool manager has just ended. Serve the other metrics.
  }
  call.begin("text/plain; version=0.0.4; charset=utf-8");
  exposition out{[&](std::string_view piece) { call.send(piece); }};
  const auto functions = called_functions(*api.config.routes->load());
  write_calls(functions, out);
  write_requests(api, functions, out);
  if (survey)
    write_workers(*survey, out);
  if (states)
    write_states(*states, out);
  write_pools(tree, out);
  write_triggers(tree, out);
  // Every node could tell them, and then a sum would count them several times.
  if (!ask_kinds(tree, {"dispatcher"}).empty())
    write_backlogs(api, out);
  write_actors(tree, out);
  if (api.config.has_api_role)
    write_archives(api.config.archives_dir, out);
  write_disk(api, out);
  write_process(api, out);
  out.flush();
  call.end();
}

} // namespace troupe::api
