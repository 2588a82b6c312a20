#pragma once

#include "dispatch/route_table.hpp"
#include "net/proxy/forwarding.hpp"

namespace troupe::net {

/// The function's other routes that an app could take the request to be for. Behind a public route,
/// it may read `/x/../Admin` as `/admin`, so the guard of the route for that path must apply too.
[[nodiscard]] std::vector<const dispatch::route*>
routes_of_other_readings(const dispatch::route_table& table, const dispatch::route& found,
                         std::string_view method, const request_target& target,
                         std::uint16_t default_port);

} // namespace troupe::net
