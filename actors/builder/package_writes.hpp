#pragma once

#include "actors/builder/build_plan.hpp"
#include "messages/objects.hpp"

// The builder's steps as writes. Each holds only for the version in `stored`.

namespace troupe::actors {

[[nodiscard]] write_object write_for(const build_step::write_status& step, const package& code,
                                     const stored_object& stored);
[[nodiscard]] write_object write_for(const build_step::write_deployment& step, const package& code,
                                     const stored_object& stored);

} // namespace troupe::actors
