#include "workers/log_format.hpp"

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include <utility>

namespace troupe::workers {

namespace {

constexpr std::string_view id_prefix = "requestId=";
constexpr std::size_t max_id_bytes = 192;

line_level level_of(const json::value& value) {
  if (value.is_number()) { // As pino and Bunyan count.
    const auto number = real_at(value, {});
    return number >= 50   ? line_level::error
           : number >= 40 ? line_level::warn
           : number >= 30 ? line_level::info
                          : line_level::debug;
  }
  const auto name = text_at(value, {});
  if (is_any_of(name, {"trace", "debug", "verbose"}))
    return line_level::debug;
  if (is_any_of(name, {"info", "information", "notice"}))
    return line_level::info;
  if (is_any_of(name, {"warn", "warning"}))
    return line_level::warn;
  if (is_any_of(name, {"error", "err", "critical", "fatal", "panic", "alert", "emergency"}))
    return line_level::error;
  return line_level::none;
}

/// The prefix that names the call of a line which begins so. Empty if it names none.
std::string prefix_for(std::string_view start) {
  constexpr std::string_view first_key = R"({"requestId":)";
  auto id = parse_log_line(start).request_id;
  // The id is a JSON string, whose end only a parser can tell.
  for (auto end = start.find("\",", first_key.size());
       id.empty() && start.starts_with(first_key) && end < first_key.size() + 2 * max_id_bytes;
       end = start.find("\",", end + 1))
    id = text_at(json_or_null(start.substr(first_key.size(), end + 1 - first_key.size())), {});
  return id.empty() ? "" : std::string{id_prefix} + id + ' ';
}

} // namespace

void line_splitter::add(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  for (auto end = rest.find('\n'); end != std::string_view::npos || rest.size() > max_line_bytes;
       end = rest.find('\n')) {
    const auto piece = rest.substr(0, std::min(end, max_line_bytes));
    rest.remove_prefix(piece.size() + (piece.size() == end ? 1 : 0));
    pass_on(piece, piece.size() == end);
  }
  pending_.erase(0, pending_.size() - rest.size());
}

void line_splitter::finish() {
  if (!pending_.empty())
    pass_on(std::exchange(pending_, {}), true);
}

void line_splitter::pass_on(std::string_view piece, bool ends_line) {
  piece.remove_suffix(ends_line && piece.ends_with('\r') ? 1 : 0);
  const auto is_first = !prefix_;
  if (is_first && !ends_line)
    prefix_ = prefix_for(piece);
  if (!prefix_ || (is_first && piece.starts_with(id_prefix)))
    on_line_(piece);
  else
    on_line_(*prefix_ + std::string{piece});
  if (ends_line)
    prefix_.reset();
}

parsed_line parse_log_line(std::string_view line) {
  parsed_line parsed{line};
  if (const auto end = line.find(' '); line.starts_with(id_prefix) && end > id_prefix.size() &&
                                       end <= id_prefix.size() + max_id_bytes)
    parsed = {line.substr(end + 1),
              std::string{line.substr(id_prefix.size(), end - id_prefix.size())}};
  if (!parsed.text.starts_with('{') || !parsed.text.ends_with('}'))
    return parsed;
  const auto read = attempt([&] {
    return parse_json_parts(parsed.text, {{"requestId"}, {"level"}, {"severity"}, {"levelname"}});
  });
  const auto* fields = std::get_if<json::value>(&read);
  if (fields == nullptr)
    return parsed;
  if (auto id = text_at(*fields, {"requestId"}); !id.empty() && id.size() <= max_id_bytes)
    parsed.request_id = std::move(id);
  for (const auto* key : {"level", "severity", "levelname"})
    if (parsed.level == line_level::none)
      parsed.level = level_of(value_at(*fields, {key}));
  return parsed;
}

} // namespace troupe::workers
