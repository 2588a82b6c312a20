#include "workers/log_book.hpp"

#include "messages/text.hpp"

#include <algorithm>

namespace troupe::workers {

namespace {

std::size_t cost_of(const log_line& line) {
  return sizeof line + line.time.size() + line.worker.size() + line.text.size();
}

} // namespace

void log_book::append(const std::string& function_uid, const worker_id& worker,
                      std::string_view text, std::string time) {
  log_line line{0, std::move(time), worker, valid_utf8(text)};
  const std::scoped_lock lock{mutex_};
  line.sequence = ++sequence_;
  auto& one = logs_[function_uid];
  one.bytes += cost_of(line);
  bytes_ += cost_of(line);
  one.lines.push_back(std::move(line));
  shorten(one, max_bytes_per_function);
  // The largest log pays, so that a talkative function cannot push out a quiet one's last error.
  while (bytes_ > max_bytes) {
    const auto largest = std::max_element(logs_.begin(), logs_.end(), [](auto& a, auto& b) {
      return a.second.bytes < b.second.bytes;
    });
    shorten(largest->second, largest->second.bytes / 2);
    if (largest->second.lines.empty())
      logs_.erase(largest);
  }
}

log_lines log_book::read(const read_log& request) const {
  const std::scoped_lock lock{mutex_};
  const auto found = logs_.find(request.function_uid);
  if (found == logs_.end())
    return {};
  const auto& lines = found->second.lines;
  log_lines newest;
  for (auto line = lines.rbegin(); line != lines.rend() && line->sequence > request.after; ++line) {
    if (request.worker.empty() || line->worker == request.worker)
      newest.lines.push_back(*line);
    if (request.tail > 0 && newest.lines.size() == request.tail)
      break;
  }
  std::reverse(newest.lines.begin(), newest.lines.end());
  return newest;
}

std::string log_book::text_of(const std::string& function_uid, const worker_id& worker) const {
  std::string text;
  for (const auto& line : read({function_uid, 0, 0, worker}).lines)
    text.append(line.text).push_back('\n');
  return text;
}

void log_book::forget(const std::string& function_uid) {
  const std::scoped_lock lock{mutex_};
  if (const auto removed = logs_.extract(function_uid))
    bytes_ -= removed.mapped().bytes;
}

void log_book::shorten(log& one, std::size_t limit) {
  for (; one.bytes > limit; one.lines.pop_front()) {
    one.bytes -= cost_of(one.lines.front());
    bytes_ -= cost_of(one.lines.front());
  }
}

} // namespace troupe::workers
