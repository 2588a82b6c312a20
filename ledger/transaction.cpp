#include "ledger/transaction.hpp"

#include "base/text.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

/// `?1, ?2, ...`
std::string parameters_for(std::string_view columns) {
  std::vector<std::string> names = {"?1"};
  for (auto commas = std::ranges::count(columns, ','); commas > 0; --commas)
    names.push_back('?' + std::to_string(names.size() + 1));
  return join(names, ", ");
}

template <class Record>
std::string update_text(std::string_view clause) {
  return fmt::format("UPDATE {} SET ({}) = ({}) {}", Record::table, Record::columns,
                     parameters_for(Record::columns), clause);
}

} // namespace

std::string transaction::select_text(std::string_view table, std::string_view columns,
                                     std::string_view clause) {
  return fmt::format("SELECT {} FROM {} {}", columns, table, clause);
}

std::string transaction::insert_text(std::string_view table, std::string_view columns) {
  return fmt::format("INSERT INTO {} ({}) VALUES ({})", table, columns, parameters_for(columns));
}

void transaction::run(const std::string& sql, arguments values,
                      const std::function<void(const row&)>& visit) {
  database_.query(sql, std::vector<parameter>{values.begin(), values.end()}, visit);
}

std::optional<std::uint64_t> transaction::find_number(const std::string& sql, arguments values) {
  std::optional<std::uint64_t> number;
  run(sql, values, [&](const row& found) { number = found.number(0); });
  return number;
}

void transaction::need_room(std::uint64_t bytes) {
  if (!has_room(bytes))
    throw refusal{errc::unavailable, "the ledger's disk is full; free some space on it"};
}

header_record& transaction::header() {
  if (!header_)
    header_ = {find<header_record>("").value()};
  return header_->current;
}

backlog_record& transaction::keep(backlog_record found) {
  const auto key = found.key;
  return backlogs_.try_emplace(key, cached<backlog_record>{std::move(found)}).first->second.current;
}

backlog_record* transaction::find_backlog(const backlog_key& key) {
  if (const auto known = backlogs_.find(key); known != backlogs_.end())
    return &known->second.current;
  auto found =
      find<backlog_record>("WHERE namespace = ?1 AND function_name = ?2 AND trigger_name = ?3",
                           {key.function.ns, key.function.name, key.trigger});
  return found ? &keep(std::move(*found)) : nullptr;
}

backlog_record& transaction::backlog(const backlog_key& key) {
  if (auto* found = find_backlog(key))
    return *found;
  const backlog_record fresh{++header().last_serial, key};
  insert(fresh);
  return keep(fresh);
}

backlog_record& transaction::backlog_of(const call_record& call) {
  for (auto& [key, known] : backlogs_)
    if (known.current.serial == call.backlog)
      return known.current;
  return keep(find<backlog_record>("WHERE serial = ?1", {call.backlog}).value());
}

std::vector<backlog_record*> transaction::backlogs(const object_key& function) {
  const std::string order = " ORDER BY namespace, function_name, trigger_name";
  auto found = function.ns.empty() || function.name.empty()
                   ? select<backlog_record>(order)
                   : select<backlog_record>("WHERE namespace = ?1 AND function_name = ?2" + order,
                                            {function.ns, function.name});
  std::vector<backlog_record*> all;
  for (auto& one : found)
    if (const auto& [ns, name] = one.key.function; (function.ns.empty() || ns == function.ns) &&
                                                   (function.name.empty() || name == function.name))
      all.push_back(&keep(std::move(one)));
  return all;
}

void transaction::remove(const backlog_record& empty) {
  run("DELETE FROM troupe_backlogs WHERE serial = ?1", {empty.serial});
  backlogs_.erase(backlog_key{empty.key});
}

void transaction::note_due(const backlog_key& key, wall_time due) {
  if (due >= indefinitely)
    return;
  auto& earliest = due_.try_emplace(key, due).first->second;
  earliest = std::min(earliest, due);
}

std::vector<backlog_news> transaction::finish() {
  static const auto update_header = update_text<header_record>("");
  static const auto update_backlog = update_text<backlog_record>("WHERE serial = ?1");
  if (header_ && header_->current != header_->stored)
    write(update_header, header_->current);
  for (const auto& [key, one] : backlogs_)
    if (one.current != one.stored)
      write(update_backlog, one.current);
  std::vector<backlog_news> news;
  news.reserve(due_.size());
  for (const auto& [key, due] : due_)
    news.push_back({key, due});
  return news;
}

} // namespace troupe::ledger
