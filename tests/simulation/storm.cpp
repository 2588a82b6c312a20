#include "tests/simulation/scenarios.hpp"
#include "tests/unit/samples.hpp"

namespace troupe::simulation {

namespace {

constexpr duration storm_length = 40s;

/// Longer than any fault, a caller's wait and a back-off, one after the other.
constexpr duration recovery = 90s;

class storm {
public:
  storm(std::uint64_t seed, bug planted, std::ostream* trace) : world_{seed, planted} {
    world_.trace = trace;
    world_.limits.max_workers = time_.one_in(4) ? 3 : 100;
    world_.pool_size = time_.below(3);
    world_.link_delay = time_.one_in(3) ? 300ms : 5ms;
    world_.do_loads_fail = time_.one_in(3);
    for (auto count = 1 + time_.below(3); count-- > 0;) {
      // With little room, the workers that are always kept would leave none for other functions.
      const auto has_own_workers = world_.limits.max_workers > 3 && time_.one_in(4);
      drafts_.push_back({!has_own_workers && time_.one_in(8), has_own_workers});
      world_.add_function(redraw(drafts_.size() - 1));
    }
    world_.start_nodes(2 + time_.below(3), 2);
  }

  std::string run() {
    for (int i = 0; i < 30; ++i)
      time_.after(any_moment(), [this] { burst(); });
    for (auto faults = time_.below(14); faults-- > 0;)
      time_.after(any_moment(), [this] { fault(); });
    time_.run_for(storm_length);
    world_.do_loads_fail = false;
    time_.run_for(recovery);
    expect_everybody_served();
    time_.run_for(recovery / 3);
    expect_nothing_left();
    return std::to_string(world_.outcomes().size()) + " calls, " + std::to_string(world_.loads()) +
           " loads, " + std::to_string(world_.messages_sent) + " messages";
  }

private:
  struct draft {
    bool is_once_only = false;
    bool has_own_workers = false;
    int min_scale = 0;
    unsigned code = 0;
    bool is_deleted = false;
  };

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices.at(time_.below(choices.size()));
  }

  duration any_moment() { return duration{time_.below(storm_length.count())}; }
  duration outage() { return pick<duration>({50ms, 1s, 5s, 12s, 25s}); }
  node& any_node() { return time_.one_in(2) ? *pick(world_.routers) : any_pool_node(); }

  node& any_pool_node() {
    return world_.holder() != nullptr && !time_.one_in(4) ? *world_.holder() : *pick(world_.pools);
  }

  function_ptr redraw(std::size_t function) {
    auto& [is_once_only, has_own_workers, min_scale, code, is_deleted] = drafts_.at(function);
    const auto slots = is_once_only ? 1 : pick<int>({1, 1, 2, 3, 10});
    const auto most = pick<int>({1, 1, 2, 5});
    min_scale = has_own_workers ? std::min(most, pick<int>({0, 1, 2, 3})) : 0;
    const auto pooled =
        R"("InvokeStrategy": {"ExecutionStrategy": {"SpecializationTimeout": 30}}, "concurrency": )" +
        std::to_string(most);
    return test::make_function((has_own_workers ? test::newdeploy(min_scale, most) : pooled) +
                                   R"(, "idletimeout": 8, "requestsPerPod": )" +
                                   std::to_string(slots) +
                                   (is_once_only ? R"(, "onceOnly": true)" : ""),
                               "code " + std::to_string(code), "f" + std::to_string(function));
  }

  void burst() {
    const auto function = time_.below(drafts_.size());
    const auto longest = pick<duration>({100ms, 2s, 10s});
    for (auto callers = 1 + time_.below(12); callers-- > 0;) {
      auto* via = pick(world_.routers);
      via->at(time_.now() + time_.up_to(2s),
              [=, length = time_.up_to(longest)] { via->call(function, length, false); });
    }
  }

  void fault() {
    const auto function = time_.below(drafts_.size());
    auto* router = pick(world_.routers);
    const auto in_router = [&](timeline::action what) { router->at(time_.now(), std::move(what)); };
    pick<timeline::action>({
        [&] { world_.replace(any_node()); },
        [&] { world_.pause(any_node(), outage()); },
        [&] { world_.partition(*router, any_pool_node(), outage()); },
        [&] {
          auto& isolated = any_pool_node();
          const auto length = outage();
          for (auto* other : world_.routers)
            world_.partition(isolated, *other, length);
        },
        [&] { world_.restart_pool_manager(); },
        [&] { world_.kill_any_worker(); },
        [&] { world_.dry_until = time_.now() + outage(); },
        [&] { in_router([router] { router->drain(); }); },
        [&] { in_router([=] { router->restart_function_actor(function); }); },
        [&] {
          auto& changed = drafts_[function];
          changed.code += time_.one_in(2) ? 1 : 0;
          changed.is_deleted |= time_.one_in(8);
          world_.change_function(function, changed.is_deleted ? nullptr : redraw(function));
        },
    })();
  }

  /// No capacity was lost, and no router starves, though one of them is never idle.
  void expect_everybody_served() {
    const auto first = world_.outcomes().size();
    for (std::size_t function = 0; function < drafts_.size(); ++function) {
      for (int i = 0; i < (drafts_[function].is_once_only ? 0 : 20); ++i)
        world_.routers.front()->call(function, 100ms, true);
      for (auto* router : world_.routers)
        router->call(function, 100ms, true);
    }
    time_.run_for(31s);
    const auto& all = world_.outcomes();
    if (std::find(all.begin(), all.end(), outcome::none) != all.end())
      throw violation{"a caller got no answer"};
    if (!std::all_of(all.begin() + static_cast<long>(first), all.end(),
                     [](outcome result) { return result == outcome::served; }))
      throw violation{"a caller was refused when all was well"};
  }

  void expect_nothing_left() {
    std::size_t kept = 0;
    for (const auto& one : drafts_)
      kept += one.is_deleted ? 0 : static_cast<std::size_t>(one.min_scale);
    if (world_.worker_count() != kept)
      throw violation{world_.worker_count() > kept ? "an idle worker was never stopped"
                                                   : "fewer workers run than MinScale"};
    for (std::size_t function = 0; function < drafts_.size(); ++function)
      world_.change_function(function, nullptr);
    time_.run_for(5s);
    for (const auto* router : world_.routers)
      if (router->holds_anything())
        throw violation{"a router still has a lease or a caller"};
    if (!world_.holder()->decisions()->fleets().empty())
      throw violation{"the pool manager still has a worker, a claim or a lookup"};
  }

  world world_;
  timeline& time_ = world_.time;
  std::vector<draft> drafts_;
};

} // namespace

std::string run_storm(std::uint64_t seed, bug planted, std::ostream* trace) {
  return storm{seed, planted, trace}.run();
}

} // namespace troupe::simulation
