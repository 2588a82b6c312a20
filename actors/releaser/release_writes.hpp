// The objects that the releaser writes.
#pragma once

#include "base/json.hpp"
#include "messages/protocols/releaser.hpp"

namespace troupe::actors {

/// The version that `history.to_store` asks for, from the stored function and package. Nothing if
/// either has changed since.
[[nodiscard]] std::optional<json::object>
new_version(const release& history, const json::object& function, const json::object& code);

/// What a version's record says once a load has been observed.
[[nodiscard]] release_record after_load(release_record record, const load_observed& load);

struct rollback_writes {
  std::optional<json::object> code; ///< A new package, unless the version is a container.
  json::object function;
};

/// Gives the function the settings and code of a version, in one write.
[[nodiscard]] rollback_writes roll_back(const release& history, json::object function,
                                        const json::object& version);

void report_on(const resolved_alias& alias, const release& history, json::object& stored);

} // namespace troupe::actors
