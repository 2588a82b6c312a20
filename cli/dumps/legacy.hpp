#pragma once

#include "cli/dumps/snapshot.hpp"

// The shapes that Fission's objects had in earlier releases.

namespace troupe::cli {

/// What an array is called in Fission's dump files, and its path in a controller's API.
struct legacy_collection {
  kind what;
  const char* array;
  const char* path;
};

inline constexpr std::array legacy_collections{
    legacy_collection{kind::package, "packages", "packages"},
    legacy_collection{kind::function, "functions", "functions"},
    legacy_collection{kind::environment, "environments", "environments"},
    legacy_collection{kind::http_trigger, "httptriggers", "triggers/http"},
    legacy_collection{kind::watch_trigger, "watches", "watches"},
    legacy_collection{kind::time_trigger, "timetriggers", "triggers/time"},
    legacy_collection{kind::queue_trigger, "mqtriggers", "triggers/messagequeue"},
    legacy_collection{kind::canary, "canaryconfigs", "canaryconfigs"}};

/// Up to Fission 1.17, a five-field schedule began with seconds and had no day of the week.
enum class cron_dialect : std::uint8_t { seconds_first, minutes_first };

/// Adds an object that has a `spec`, as today's CRDs want it.
void add_modernized(kind what, const json::object& object, cron_dialect dialect, snapshot& result);

/// Adds the objects of the v1 API, which had no packages and no namespaces.
void add_v1_state(const json::value& state, snapshot& result);

/// Returns false if `content` comes from neither `upgrade dump` nor `tpr2crd dump`.
[[nodiscard]] bool read_legacy_file(const json::value& content, snapshot& result);

} // namespace troupe::cli
