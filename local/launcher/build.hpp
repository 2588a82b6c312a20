#pragma once

#include "local/launcher/host.hpp"
#include "messages/builds.hpp"

namespace troupe::local {

/// Runs the build's command as a process, and blocks until its result is stored or it has failed.
[[nodiscard]] build_result build_in_process(host& machine, const run_build& order,
                                            const net::wait_limit& limit);

} // namespace troupe::local
