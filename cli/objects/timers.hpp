#pragma once

#include "cli/client.hpp"

namespace troupe::cli {

/// The zone of schedules that name none: the node's, or this machine's if no node answers.
[[nodiscard]] std::string default_zone(const client& node);

/// Shows how a timer's schedule was understood, since one for another dialect of cron is often
/// valid and means something else.
void say_next_times(const client& node, const json::object& timer);

} // namespace troupe::cli
