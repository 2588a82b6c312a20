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
  /// The worker was started for a burst: it is not replaced once taken, and is stopped if unused.
  bool is_spare = false;
};

/// The pool is short of workers, and starting one does not work.
struct start_failed {
  failure why;
  bool is_worth_waiting = false; ///< The cause may pass, as when a cluster grows.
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
  duration fetch_took{}; ///< The part of `took` until the files were in place.
};

/// The worker is stopped. `errc::worker_lost` says that the code was not the cause.
struct load_failed {
  claim_id claim = 0;
  failure why;
  worker_id worker = {};
  time_point load_began = never; ///< If it got as far as a worker.
};

/// How the last load of a version went.
struct load_observed {
  function_ptr function; ///< Its `version` is set.
  std::optional<failure> trouble;
  bool is_trial = false;    ///< The version is not live yet.
  bool must_switch = false; ///< It cannot run beside the live version, so there can be no canary.
};

struct cpu_measured {
  std::string function_uid;
  bool saturated = false; ///< More workers for this function would only share the same CPU.
};

/// What a line of JSON says of itself.
enum class line_level : std::uint8_t { none, debug, info, warn, error };

inline constexpr std::array<std::string_view, 5> line_level_names{"", "debug", "info", "warn",
                                                                  "error"};

/// One page of a log. Each filter that is empty or zero admits every line.
struct read_log {
  std::string function_uid;
  std::uint64_t after = 0;  ///< A `sequence`.
  std::uint64_t before = 0; ///< Likewise.
  std::size_t tail = 0;     ///< If set, at most this many lines, from the newest backwards.
  worker_id worker = {};
  std::int64_t since = 0; ///< In milliseconds since the epoch.
  std::string pattern = {};
  std::string request_id = {};
  line_level least_level = line_level::none;
};

struct log_line {
  std::uint64_t sequence = 0;
  std::int64_t time = 0; ///< In milliseconds since the epoch.
  worker_id worker;
  std::string text;
  std::string request_id = {};
  line_level level = line_level::none;
};

struct log_lines {
  std::vector<log_line> lines; ///< In the order in which they were read.
  std::uint64_t reached = 0;   ///< The last `sequence` that was looked at, if any was.
  std::uint64_t newest = 0;    ///< Likewise the greatest.
  bool has_more = false;
};

} // namespace troupe
