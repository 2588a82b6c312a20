#include "workers/log_store.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>
#include <ranges>

namespace troupe::workers {

namespace {

/// Lets lines gather, since a transaction costs as much as a hundred of them.
constexpr duration write_pause = 100ms;
constexpr duration reader_turn = 200us;
/// Lines expire while nothing is printed, too.
constexpr duration idle_trim_interval = 10min;

std::size_t cost_of(const printed_line& line) {
  return sizeof line + line.worker.size() + line.text.size();
}

} // namespace

log_store::log_store(std::filesystem::path file, log_limits limits)
    : table_{std::move(file), limits}, writer_{std::bind_front(&log_store::run, this)} {}

void log_store::append(const std::string& uid, const worker_id& worker, std::string_view text,
                       wall_time time) {
  printed_line line{time, worker, std::string{text}};
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(has_news_, true))
    woken_.notify_one();
  backlog_.bytes[uid] += cost_of(line);
  backlog_.all_bytes += cost_of(line);
  backlog_.lines[uid].push_back(std::move(line));
  if (backlog_.all_bytes > max_unstored_bytes)
    drop_from_largest();
}

void log_store::drop_from_largest() {
  auto& [uid, bytes] =
      *std::ranges::max_element(backlog_.bytes, {}, [](const auto& one) { return one.second; });
  auto& lines = backlog_.lines[uid];
  const auto end = lines.begin() + (std::ssize(lines) + 1) / 2;
  for (const auto& line : std::span{lines.begin(), end}) {
    bytes -= cost_of(line);
    backlog_.all_bytes -= cost_of(line);
    ++dropped_[uid];
  }
  lines.erase(lines.begin(), end);
}

void log_store::forget(const std::string& uid) {
  const std::scoped_lock lock{mutex_};
  backlog_.all_bytes -= backlog_.bytes[uid];
  backlog_.bytes.erase(uid);
  backlog_.lines.erase(uid);
  dropped_.erase(uid);
  backlog_.forgotten.insert(uid);
  has_news_ = true;
  woken_.notify_one();
}

log_lines log_store::read(const read_log& request) {
  const std::scoped_lock lock{table_mutex_};
  store_backlog();
  return table_.read(request);
}

std::string log_store::text_of(const std::string& uid, const worker_id& worker) {
  const auto page = attempt([&] {
    return read({.function_uid = uid, .tail = std::numeric_limits<int>::max(), .worker = worker});
  });
  if (const auto* why = std::get_if<failure>(&page))
    return "troupe: cannot read the log: " + why->message + '\n';
  const auto& lines = std::get<log_lines>(page).lines;
  std::string text;
  for (const auto& line : std::views::reverse(lines))
    text.append(line.text).push_back('\n');
  return text;
}

void log_store::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "troupe-logs");
  for (auto is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    for (auto has_more = true; has_more;) {
      {
        const std::scoped_lock lock{table_mutex_};
        store_backlog();
        has_more = !is_last && try_to([&] { has_more = table_.trim(); }) && has_more;
      }
      has_more = has_more && !stop.stop_requested();
      if (has_more) // A mutex is not fair, so readers get their turn only if we pause.
        std::this_thread::sleep_for(reader_turn);
    }
    std::unique_lock lock{mutex_};
    woken_.wait_for(lock, stop, idle_trim_interval, [this] { return has_news_; });
    woken_.wait_for(lock, stop, write_pause, [] { return false; });
    has_news_ = false;
  }
}

void log_store::store_backlog() {
  std::unique_lock lock{mutex_};
  auto batch = std::exchange(backlog_, {});
  auto dropped = batch.lines.empty() ? decltype(dropped_){} : std::exchange(dropped_, {});
  lock.unlock();
  for (const auto& uid : batch.forgotten)
    (void)try_to([&] { table_.forget(uid); });
  if (batch.lines.empty())
    return;
  lines_by_uid notices;
  for (const auto& [uid, count] : dropped)
    notices[uid].push_back(
        {wall_now(), "",
         fmt::format("troupe: {} lines were dropped, since the disk was full or too slow", count)});
  if (try_to([&] {
        table_.add(notices);
        table_.add(batch.lines);
      }))
    return trouble_.clear();
  lock.lock();
  for (const auto& [uid, unstored] : notices)
    dropped_[uid] += dropped.at(uid);
  for (const auto& [uid, unstored] : batch.lines)
    dropped_[uid] += unstored.size();
}

bool log_store::try_to(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& thrown) {
    if (std::exchange(trouble_, thrown.what()).empty())
      spdlog::warn("cannot store the logs of functions: {}", trouble_);
    return false;
  }
}

} // namespace troupe::workers
