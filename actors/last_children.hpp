#pragma once

#include "messages/protocols/common.hpp"

#include <caf/actor_registry.hpp>
#include <caf/actor_system.hpp>
#include <caf/send.hpp>

namespace troupe::actors {

/// The actors that end with their parent. Their restart counts would be lost with it.
struct last_children {
  std::string parent;
  std::vector<child_actor> children;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::last_children)

namespace troupe::actors {

/// The supervisor's name in CAF's registry.
inline constexpr auto supervisor_name = caf::atom("supervisor");

/// For the destructor of a supervised actor that has children. `parent` is its kind.
inline void report_last_children(caf::actor_system& system, std::string parent, description last) {
  if (const auto supervisor = system.registry().get<caf::actor>(supervisor_name))
    caf::anon_send(supervisor, last_children{std::move(parent), std::move(last.children)});
}

} // namespace troupe::actors
