#pragma once

#include "api/context.hpp"
#include "ledger/service.hpp"
#include "ledger/views.hpp"

namespace troupe::api {

class exposition;

/// Refuses the request if there is no ledger.
[[nodiscard]] ledger::service& ledger_of(const context& api);

/// For views that must answer even if the ledger does not. An empty part of `function` is all.
[[nodiscard]] outcome<std::vector<ledger::backlog_view>> read_backlogs(const context& api,
                                                                       const object_key& function);

void write_backlogs(const context& api, exposition& out);

/// Whether a workflow's run needs the version. It may, as long as the ledger cannot tell.
[[nodiscard]] bool may_have_runs(const context& api, const version_ptr& version);

} // namespace troupe::api
