#pragma once

#include "messages/builds.hpp"
#include "messages/protocols/common.hpp"
#include "messages/queries.hpp"
#include "messages/workers.hpp"

namespace troupe {
struct provision_pool;
struct adopt_workers;
struct adopted_workers;

/// A generic worker that was ready has ended without being asked to. Its `worker_gone` follows.
struct worker_crashed {
  worker_id worker;
  std::string cause;
};

struct measure_workers {
  std::string function_uid;
};

/// What a worker uses, with the processes that it has started.
struct worker_usage {
  std::uint64_t memory_bytes = 0;
  double cpu_percent = 0;                 ///< Of one core, lately.
  std::optional<double> cpu_seconds = {}; ///< Since its start. A cluster does not tell.
};

struct workers_measured {
  std::map<worker_id, worker_usage> workers;
};
} // namespace troupe

TROUPE_LOCAL_MESSAGE(provision_pool)
TROUPE_LOCAL_MESSAGE(keep_pools)
TROUPE_LOCAL_MESSAGE(adopt_workers)
TROUPE_LOCAL_MESSAGE(adopted_workers)
TROUPE_LOCAL_MESSAGE(load_worker)
TROUPE_LOCAL_MESSAGE(abort_load)
TROUPE_LOCAL_MESSAGE(stop_worker)
TROUPE_LOCAL_MESSAGE(measure_cpu)
TROUPE_LOCAL_MESSAGE(measure_workers)
TROUPE_LOCAL_MESSAGE(workers_measured)
TROUPE_LOCAL_MESSAGE(forget_log)
TROUPE_LOCAL_MESSAGE(worker_ready)
TROUPE_LOCAL_MESSAGE(start_failed)
TROUPE_LOCAL_MESSAGE(worker_crashed)
TROUPE_LOCAL_MESSAGE(worker_gone)
TROUPE_LOCAL_MESSAGE(worker_loaded)
TROUPE_LOCAL_MESSAGE(load_failed)
TROUPE_LOCAL_MESSAGE(cpu_measured)
TROUPE_LOCAL_MESSAGE(run_build)
TROUPE_LOCAL_MESSAGE(build_result)
TROUPE_LOCAL_MESSAGE(keep_builds)
TROUPE_LOCAL_MESSAGE(forget_build_cache)

namespace troupe {

/// Hears of one pool's generic workers.
using pool_listener = caf::typed_actor<caf::reacts_to<worker_ready>, caf::reacts_to<start_failed>,
                                       caf::reacts_to<worker_crashed>, caf::reacts_to<worker_gone>>;

/// Hears of every worker from its `load_worker` on.
using worker_listener = caf::typed_actor<caf::reacts_to<worker_loaded>, caf::reacts_to<load_failed>,
                                         caf::reacts_to<worker_gone>, caf::reacts_to<cpu_measured>>;

/// Keeps at least `size` generic workers, as a Deployment does: one that is taken or dies is
/// replaced. The listener stops any that it finds surplus. A new listener hears of all ready ones.
struct provision_pool {
  std::shared_ptr<const environment> env;
  std::size_t size = 0;
  std::size_t waiting = 0; ///< The part of `size` that claims wait for.
  pool_listener listener;
};

struct adopt_workers {
  worker_listener listener;
};

struct adopted_workers {
  std::vector<loaded_worker> workers;
};

/// Starts, loads and stops workers, which are processes or pods.
using launcher_actor = supervised_actor::extend<
    // Makes the sender the one listener, and tells it which loaded workers are running.
    caf::replies_to<adopt_workers>::with<adopted_workers>, caf::reacts_to<provision_pool>,
    caf::reacts_to<keep_pools>, caf::reacts_to<load_worker>, caf::reacts_to<abort_load>,
    caf::reacts_to<stop_worker>, caf::reacts_to<measure_cpu>, caf::reacts_to<forget_log>,
    // Answers within the build's timeout, once its result is in archive storage or it has failed.
    caf::replies_to<run_build>::with<build_result>, caf::reacts_to<keep_builds>,
    caf::reacts_to<forget_build_cache>,
    // Leaves out each worker for which there are no figures.
    caf::replies_to<measure_workers>::with<workers_measured>,
    // What the function's workers printed, oldest first.
    caf::replies_to<read_log>::with<log_lines>>;

} // namespace troupe
