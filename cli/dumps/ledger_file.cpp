#include "cli/dumps/ledger_file.hpp"

#include "base/url.hpp"
#include "messages/stored_calls.hpp"

#include <fstream>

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
  std::ifstream source{dump.ledger_file()};
  // A call may run as soon as it is stored, so the file is read twice, for state and then for
  // calls.
  auto wants_calls = false;
  const auto read_line = [&](std::string& piece) {
    for (std::string line;;) {
      if (std::getline(source, line)) {
        if (line.starts_with(R"({"namespace")") != wants_calls)
          continue;
        piece.append(line).append("\n");
        return true;
      }
      if (!source.eof())
        throw_errno("cannot read " + dump.ledger_file().string());
      if (std::exchange(wants_calls, true))
        return false;
      source.clear();
      source.seekg(0);
    }
  };
  return number_at(node.fetch({.method = "POST",
                               .target = "/admin/ledger/import?namespace=" + percent_encode(ns),
                               .headers = {{"Content-Type", "application/x-ndjson"}},
                               .stream_body = read_line},
                              24h),
                   {"count"});
}

} // namespace troupe::cli
