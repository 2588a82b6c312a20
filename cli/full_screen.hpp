#pragma once

#include "messages/time.hpp"
#include "net/io/file_descriptor.hpp"

#include <termios.h>

#include <vector>

namespace troupe::cli {

/// Has the terminal to itself for as long as it lives, and leaves it as it was.
class full_screen {
public:
  full_screen();
  full_screen(const full_screen&) = delete;
  full_screen& operator=(const full_screen&) = delete;
  ~full_screen();

  [[nodiscard]] static bool is_possible();
  [[nodiscard]] static std::size_t rows();

  /// As much of them as fits.
  static void draw(const std::vector<std::string>& lines);

  /// Waits up to `patience` for `q` or a signal to end. Another key or a new size cuts it short.
  [[nodiscard]] bool is_dismissed(duration patience) const;

private:
  termios first_modes_{};
  net::file_descriptor signals_;
};

} // namespace troupe::cli
