#pragma once

#include "messages/workers.hpp"
#include <functional>

namespace troupe::workers {

/// What a line says of itself, in the forms that docs/protocol.md gives. The text views the line.
struct parsed_line {
  std::string_view text; ///< Without the prefix that names the call.
  std::string request_id = {};
  line_level level = line_level::none;
};

[[nodiscard]] parsed_line parse_log_line(std::string_view line);

/// Cuts output into lines. One that is too long is cut further, and each piece keeps its request
/// id.
class line_splitter {
public:
  static constexpr std::size_t max_line_bytes = 16'384;

  explicit line_splitter(std::function<void(std::string_view)> on_line)
      : on_line_{std::move(on_line)} {}

  void add(std::string_view bytes);
  /// Passes on a last line that has no end.
  void finish();

private:
  void pass_on(std::string_view piece, bool ends_line);

  std::function<void(std::string_view)> on_line_;
  std::string pending_;
  std::optional<std::string> prefix_; ///< Set while a line is being cut.
};

} // namespace troupe::workers
