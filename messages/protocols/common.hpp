#pragma once

#include "base/failure.hpp"

#include <boost/json/object.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/error.hpp>
#include <caf/typed_actor.hpp>

#include <string>
#include <vector>

/// Marks a message that never leaves its node, and so need not serialize.
#define TROUPE_LOCAL_MESSAGE(type) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::type)

namespace troupe {

struct describe {};
struct description;
struct flush {};
struct done {};
struct wake_up {};

} // namespace troupe

TROUPE_LOCAL_MESSAGE(describe)
TROUPE_LOCAL_MESSAGE(description)
TROUPE_LOCAL_MESSAGE(flush)
TROUPE_LOCAL_MESSAGE(done)
TROUPE_LOCAL_MESSAGE(wake_up)

namespace troupe {

/// What every actor offers.
using supervised_actor = caf::typed_actor<
    // Its state, and the actors that it supervises.
    caf::replies_to<describe>::with<description>>;

struct child_actor {
  std::string kind;
  std::string name;
  std::size_t restarts = 0;
  supervised_actor handle;
};

struct description {
  boost::json::object state;
  std::vector<child_actor> children;
};

[[nodiscard]] caf::error to_error(const failure& why);

/// CAF's own errors, such as a timeout or a dead receiver, become `errc::unavailable`.
[[nodiscard]] failure to_failure(const caf::error& why);

} // namespace troupe
