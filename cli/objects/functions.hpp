#pragma once

#include "cli/client.hpp"

namespace troupe::cli {

/// `query` is that of `/admin/logs`. The body has a line of JSON for each line of the log.
[[nodiscard]] net::http_response open_log(const client& node, const std::string& name,
                                          const std::string& query);

/// Prints what the worker of the last failed load wrote, if that was after `since`.
void print_last_words(const client& node, const std::string& name, wall_time since);

/// Returns once the function's present code can serve, without calling it. Otherwise it prints what
/// the worker did, and throws `errc::load_failed` with the cause. `title` is what to call the
/// function.
void await_load(const client& node, const std::string& name, const std::string& title);

} // namespace troupe::cli
