#pragma once

#include "messages/json.hpp"
#include "messages/kinds.hpp"

#include <set>
#include <string>
#include <utility>
#include <vector>

// How one object's JSON names others.

namespace troupe::cli {

/// Tells the secrets and config maps that we made from a cluster's others, for a dump to take.
inline constexpr std::string_view managed_label = "troupe/managed";

/// The environments, packages, secrets and config maps that it names, all in its own namespace.
[[nodiscard]] std::set<std::pair<kind, std::string>> references_of(kind what,
                                                                   const json::object& object);

/// The functions that a trigger or a canary names, each after the field that does.
[[nodiscard]] std::vector<std::pair<std::string, std::string>>
functions_named(kind what, const json::object& object);

enum class placement : std::uint8_t { if_unset, if_set, forced };

/// Gives the object a namespace, in its references too.
void place_in(const std::string& ns, placement how, kind what, json::object& object);

/// With the empty fields that Go clients always write, and Fission's CRDs therefore demand.
[[nodiscard]] json::object with_blanks(kind what, json::object object);

/// Only what an author wrote: no status, and of the metadata only names, labels and annotations.
[[nodiscard]] json::object as_authored(kind what, const json::object& object);

} // namespace troupe::cli
