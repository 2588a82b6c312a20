#pragma once

#include "base/json.hpp"
#include "resources/kinds.hpp"

#include <set>
#include <string>
#include <utility>
#include <vector>

// How one object's JSON names others.

namespace troupe::cli {

/// Marks the secrets and config maps that the CLI made on a cluster, so that a dump includes them.
inline constexpr std::string_view managed_label = "troupe/managed";

/// The environments, packages, secrets and config maps that the object names, in its namespace.
[[nodiscard]] std::set<std::pair<kind, std::string>> references_of(kind what,
                                                                   const json::object& object);

/// The functions that a trigger or a canary names, as pairs of field path and function name.
[[nodiscard]] std::vector<std::pair<std::string, std::string>>
functions_named(kind what, const json::object& object);

/// The fields of its spec that can hold an archive.
[[nodiscard]] std::vector<std::string> archive_fields_of(kind what);

/// Also true for a package that stands in for a version.
[[nodiscard]] bool is_version(kind what, const json::object& object);

enum class placement : std::uint8_t { if_unset, if_set, forced };

/// Gives the object a namespace, in its references too.
void place_in(const std::string& ns, placement how, kind what, json::object& object);

/// Adds the empty fields that Go clients always write, and Fission's CRDs therefore demand.
[[nodiscard]] json::object with_blanks(kind what, json::object object);

/// Only what an author wrote: no status, and of the metadata only names, labels and annotations.
[[nodiscard]] json::object as_authored(kind what, const json::object& object);

/// Whether the object is a queue trigger whose position at the broker is kept under its uid. A
/// restored trigger gets a new uid, and would lose that position.
[[nodiscard]] bool has_uid_as_consumer_group(kind what, const json::object& object);

} // namespace troupe::cli
