#include "node/log.hpp"

#include "base/json.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace troupe::node {

namespace {

/// A message may quote users' text, which must neither steer a terminal nor pose as another entry.
class entry_formatter final : public spdlog::formatter {
public:
  entry_formatter(std::string node, bool is_json) : node_{std::move(node)}, is_json_{is_json} {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const auto time = precise_timestamp(std::chrono::floor<wall_time::duration>(entry.time));
    const std::string level = spdlog::level::to_string_view(entry.level).data();
    const std::string_view message{entry.payload.data(), entry.payload.size()};
    std::string line;
    if (is_json_) {
      line = json::serialize(
          json::object{{"time", time},
                       {"level", entry.level == spdlog::level::warn ? "warn" : level},
                       {"node", node_},
                       {"message", valid_utf8(message)}});
    } else {
      line = time + ' ' + level + ' ' + indented(terminal_safe(message), "  ");
    }
    line += '\n';
    out.append(line);
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override {
    return std::make_unique<entry_formatter>(node_, is_json_);
  }

private:
  std::string node_;
  bool is_json_;
};

} // namespace

void open_node_log(const node_settings& settings) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("troupe"));
  spdlog::set_formatter(
      std::make_unique<entry_formatter>(settings.name, settings.log_format == "json"));
  spdlog::set_level(spdlog::level::from_str(settings.log_level));
}

} // namespace troupe::node
