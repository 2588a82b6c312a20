#pragma once

#include "messages/changes.hpp"
#include "messages/leases.hpp"

#include <set>

// What a launcher is asked and what it reports. A worker is a process or a pod: it starts generic,
// is loaded with one revision of one function, and is never generic again.
namespace troupe {

/// One attempt to get a loaded worker.
using claim_id = std::uint64_t;

/// Takes a generic worker out of its pool and has it load `function`. Ends in `worker_loaded` or
/// `load_failed`, within the function's start timeout.
struct load_worker {
  claim_id claim = 0;
  worker_id worker;
  function_ptr function;
};

/// Stops the worker that is loading for this claim, if one is.
struct abort_load {
  claim_id claim = 0;
};

/// Ends in `worker_gone`. A repeat, or an unknown worker, is ignored.
struct stop_worker {
  worker_id worker;
  bool at_once = false; ///< Skip the grace period.
};

/// Ends every pool but these, with their generic workers.
struct keep_pools {
  std::set<std::string> pool_ids;
};

/// Answered by `cpu_measured`.
struct measure_cpu {
  std::string function_uid;
  std::vector<worker_id> workers;
};

/// Drops the log of a function, once it has no worker left, or that of a package's build.
struct forget_log {
  std::string uid;
};

struct worker_ready {
  worker_id worker;
};

/// The pool is short of workers, and starting one does not work.
struct start_failed {
  failure why;
  bool is_worth_waiting = false; ///< It may well pass, as when a cluster grows.
};

struct worker_gone {
  worker_id worker;
};

struct loaded_worker {
  worker_id id;
  endpoint where;
  std::string function_uid;
  std::string revision;
};

struct worker_loaded {
  claim_id claim = 0;
  loaded_worker worker;
  duration took{};
  duration fetch_took{}; ///< The part of that until its files were in place.
};

/// The worker is stopped. `errc::worker_lost` says that it was dead before it saw the code.
struct load_failed {
  claim_id claim = 0;
  failure why;
  worker_id worker = {};
  time_point load_began = never; ///< If it got as far as a worker.
};

struct cpu_measured {
  std::string function_uid;
  bool saturated = false; ///< More workers for this function would only share the same CPU.
};

struct read_log {
  std::string function_uid;
  std::uint64_t after = 0; ///< The `sequence` of the last line seen.
  std::size_t tail = 0;    ///< At most this many of the newest lines. Zero is all.
  worker_id worker = {};   ///< Empty for all.
};

struct log_line {
  std::uint64_t sequence = 0;
  std::string time;
  worker_id worker;
  std::string text;
};

struct log_lines {
  std::vector<log_line> lines;
};

} // namespace troupe
