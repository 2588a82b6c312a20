#include "api/admin/backlogs.hpp"
#include "api/admin/handlers.hpp"
#include "base/text.hpp"
#include "ledger/transfer.hpp"

namespace troupe::api {

namespace {

/// A request and an answer of the largest size, in base64.
constexpr std::size_t max_line_bytes = 3 * max_stored_body_bytes;

/// What is gathered for one commit.
constexpr std::size_t batch_bytes = 1U << 20U;

/// A dump has every body and value, and a restore can make up any call.
void refuse_lesser_callers(const request& call) {
  if (call.who().is == net::api_caller::type::session || call.who().is_read_only)
    throw error{errc::forbidden, call.who().name + " may not copy the ledger; see --no-ledger"};
}

std::size_t import_lines(const context& api, std::string_view text, const std::string& ns) {
  json::array lines;
  for (const auto line : split(text, '\n'))
    if (!trim(line).empty())
      lines.push_back(parse_json(line));
  return ledger_of(api).run(ledger::access::write,
                            [lines = std::move(lines), ns](ledger::transaction& records) {
                              std::size_t count = 0;
                              for (const auto& line : lines)
                                count += import_line(records, line, ns) ? 1 : 0;
                              return count;
                            });
}

} // namespace

void export_ledger(const context& api, request& call) {
  refuse_lesser_callers(call);
  for (const auto reader = std::make_shared<ledger::exporter>(call.parameter("namespace"));
       !reader->is_done();) {
    const auto page =
        ledger_of(api).run(ledger::access::read, [reader](ledger::transaction& records) {
          return reader->next_page(records);
        });
    if (!call.has_begun())
      call.begin("application/x-ndjson");
    call.send(page);
  }
  call.end();
}

void import_ledger(const context& api, request& call) {
  refuse_lesser_callers(call);
  const auto ns = call.parameter("namespace");
  std::size_t count = 0;
  std::string text;
  for (std::size_t searched = 0; call.stream().read_some(text); searched = text.size()) {
    if (text.size() >= batch_bytes && text.find('\n', searched) != std::string::npos) {
      const auto whole = text.rfind('\n');
      count += import_lines(api, std::string_view{text}.substr(0, whole), ns);
      text.erase(0, whole + 1);
    }
    if (text.size() > max_line_bytes)
      throw error{errc::too_large, "a line exceeds " + std::to_string(max_line_bytes) + " bytes"};
  }
  call.respond({{"count", count + import_lines(api, text, ns)}});
}

} // namespace troupe::api
