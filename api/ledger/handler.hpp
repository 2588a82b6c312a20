#pragma once

#include "net/proxy/ledger_request.hpp"
#include "turns/protocol.hpp"

namespace troupe::ledger {
class service;
} // namespace troupe::ledger

namespace troupe::api {

/// Serves asynchronous calls, their results, topics and the state API. Unlike the admin API it
/// needs no thread per request: it runs on an I/O thread, and then on the ledger's. Null for null.
[[nodiscard]] net::ledger_handler handler_for(ledger::service* service,
                                              turns::function_finder find);

} // namespace troupe::api
