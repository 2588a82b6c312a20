#pragma once

#include "base/histogram.hpp"
#include "base/recent.hpp"
#include "messages/protocols/common.hpp"
#include "messages/queries.hpp"
#include "resources/kinds.hpp"

#include <boost/json/array.hpp>

// What an operator asks of the pool manager.
namespace troupe {

/// One attempt to give a function a worker.
struct cold_start {
  wall_time time;
  std::string worker = {}; ///< Empty if it never got one.
  duration waiting{};      ///< For a generic worker.
  duration fetching{};     ///< Until the code and the secrets were in place.
  duration loading{};      ///< If it failed, this includes the fetching.
  std::string error = {};
};

inline constexpr std::size_t max_recent_starts = 10;

struct function_starts {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  lifetime_histogram lifetimes; ///< Of the workers that have ended.
  std::vector<cold_start> recent;
};

struct all_starts {
  latency_histogram waiting;
  latency_histogram fetching;
  latency_histogram loading;
  recent_seconds<std::uint32_t, node_history_seconds> per_second;
};

struct survey_fleets {
  std::string function_uid = {}; ///< Empty for all, without their workers and recent starts.
};

struct surveyed_fleet {
  object_key function; ///< By the name that is called.
  std::string pinned_from;
  std::size_t size = 0;
  std::string trouble;   ///< Why its loads keep failing.
  std::string hindrance; ///< Why it gets no further worker, through no fault of its own.
  function_starts starts;
  boost::json::array workers;
  std::size_t staying = 0; ///< Workers that are loaded with the current revision, and not leaving.
  bool lacks_room = false;
};

struct fleet_survey {
  std::map<std::string, surveyed_fleet>
      fleets; ///< By uid, for each function that was ever started.
  all_starts starts;
};

/// Has functions scale otherwise than they say, in place of any earlier adjustment. With an empty
/// `change`, each scales as it says again. Otherwise no next version is tried, since a restart is
/// under way, and the active process tries it.
struct adjust_scaling {
  std::function<void(const resolved_function&, scaling_policy&)> change;
};

} // namespace troupe

TROUPE_LOCAL_MESSAGE(survey_fleets)
TROUPE_LOCAL_MESSAGE(fleet_survey)
TROUPE_LOCAL_MESSAGE(adjust_scaling)

namespace troupe {

using fleet_admin = caf::typed_actor<caf::replies_to<survey_fleets>::with<fleet_survey>,
                                     caf::replies_to<adjust_scaling>::with<done>,
                                     // Drains the function's workers, and forgets its failed
                                     // loads. Fails with `not_found`.
                                     caf::replies_to<recycle_workers>::with<workers_recycled>>;

} // namespace troupe
