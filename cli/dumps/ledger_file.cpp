#include "cli/dumps/ledger_file.hpp"

#include "base/url.hpp"
#include "messages/stored_calls.hpp"

#include <fcntl.h>

namespace troupe::cli {

namespace {

net::client_request view_request(const std::string& ns) {
  return {.target = "/admin/backlogs?namespace=" + percent_encode(ns)};
}

} // namespace

flag no_ledger_flag() {
  return {"no-ledger", takes::nothing, "Leave out stored calls and state"};
}

void dump_ledger(const client& node, const std::string& ns, const snapshot& dump) {
  try {
    if (text_at(node.fetch(view_request(ns)), {"ledger"}).empty())
      return;
  } catch (const error& problem) {
    // A node of 0.1.0 lacks the path. A cluster may run Fission, or keep this user from its nodes.
    if (problem.code() != errc::not_found)
      report_loss(std::string{"any stored calls and state: "} + problem.what());
    return;
  }
  auto response = node.open({.target = "/admin/ledger/export?namespace=" + percent_encode(ns)});
  fs::create_directories(dump.ledger_file().parent_path());
  scratch_path draft{dump.ledger_file().string() + ".part"};
  (void)save_archive(response, open_output(draft.get()), {});
  if (!fs::is_empty(draft.get()))
    fs::rename(draft.get(), dump.ledger_file());
}

void need_ledger(const client& node) {
  const auto view = node.fetch(view_request(node.ns()));
  const auto trouble = text_at(view, {"ledger"}).empty() ? no_ledger : text_at(view, {"trouble"});
  if (!trouble.empty())
    refuse(trouble);
}

std::int64_t restore_ledger(const client& node, const std::string& ns, const snapshot& dump) {
  const auto source = open_file(dump.ledger_file(), O_RDONLY);
  return number_at(
      node.fetch({.method = "POST",
                  .target = "/admin/ledger/import?namespace=" + percent_encode(ns),
                  .headers = {{"Content-Type", "application/x-ndjson"}},
                  .stream_body = [&](std::string& piece) { return read_piece(source, piece); }},
                 24h),
      {"count"});
}

} // namespace troupe::cli
