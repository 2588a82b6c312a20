#pragma once

#include "base/json.hpp"
#include "base/url.hpp"
#include "ledger/service.hpp"
#include "net/proxy/ledger_request.hpp"
#include "turns/protocol.hpp"

namespace troupe::api {

/// One request that the ledger answers. A function that serves it throws an `error` to refuse it,
/// or else calls `submit` or `respond` once.
class ledger_exchange {
public:
  using work = std::function<net::answer(ledger::transaction&)>;

  ledger_exchange(ledger::service& service, net::ledger_request given,
                  std::function<void(net::answer)> then)
      : request{std::move(given)}, service_{service}, then_{std::move(then)} {}

  net::ledger_request request;

  /// Empty if there is no such header.
  [[nodiscard]] std::string header(std::string_view name) const;
  /// Removes the header, so that the function does not get it.
  std::string take_header(std::string_view name);

  /// The request's target, taken apart.
  [[nodiscard]] const url_target& target();
  [[nodiscard]] std::string parameter(std::string_view name);
  /// `usual` if it is absent, and at most `most`.
  [[nodiscard]] std::uint64_t limit(std::uint64_t usual, std::uint64_t most);

  /// Throws unless the caller may do that in the namespace. An administrator's change is logged.
  void need_rights(const std::string& ns, ledger::access mode) const;

  /// The answer is sent once the work is committed. `bytes` is what the work holds.
  void submit(ledger::access mode, std::size_t bytes, work answer_from);
  void respond(net::answer reply) const { then_(std::move(reply)); }
  void refuse(const failure& why) const;

private:
  ledger::service& service_;
  std::function<void(net::answer)> then_;
  std::optional<url_target> target_;
};

[[nodiscard]] net::answer json_answer(int status, const json::object& body);

/// For work on the ledger's thread. Refuses unless an answer may have a body of that size.
void need_memory(net::body_budget::share& memory, std::size_t bytes);

void store_call(ledger_exchange& exchange);
void serve_result(ledger_exchange& exchange);
void serve_topic(ledger_exchange& exchange);
void serve_state(ledger_exchange& exchange);
void serve_turn(ledger_exchange& exchange, const turns::function_finder& find);
void serve_run(ledger_exchange& exchange);

} // namespace troupe::api
