#pragma once

#include "base/failure.hpp"
#include "messages/objects.hpp"

#include <boost/json/object.hpp>

#include <optional>

// What a write does to an object, by Kubernetes' rules. None of these sets `resourceVersion`.
namespace troupe::local {

[[nodiscard]] boost::json::object parse_object(std::string_view text);

/// The object after `write`, which for a removal is the one before. Throws `not_found`,
/// `already_exists` or `conflict`.
[[nodiscard]] boost::json::object apply_write(const write_object& write,
                                              const std::optional<boost::json::object>& stored);

[[nodiscard]] failure missing(kind what, const object_key& key);

} // namespace troupe::local
