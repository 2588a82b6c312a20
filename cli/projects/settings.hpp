#pragma once

// A project's settings for one function, from its file or from flags, and how they become a spec.

#include "cli/apps/languages.hpp"
#include "cli/command.hpp"

namespace troupe::cli {

/// The flags that stand in for a `troupe.yaml`.
[[nodiscard]] flags project_flags();

/// The settings of a project without a file: those that the last deploy left in `function`, changed
/// by the flags. They are left there again.
[[nodiscard]] json::object remember_choices(const arguments& args, json::object& function);

void store_entry_point(const entry_point& entry, json::object& spec);

/// Stores what a file says of a function beyond its code and triggers.
void store_settings(const json::object& settings, json::object& spec);

/// Under its own server an app may stream for as long as it likes, so only its silence is limited.
void choose_time_limit(json::object& function);

} // namespace troupe::cli
