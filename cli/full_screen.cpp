#include "cli/full_screen.hpp"

#include "base/terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

namespace troupe::cli {

namespace {

// Alternate screen, no cursor, and no line wrap, since some characters are two columns wide.
constexpr const char* enter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* leave = "\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr const char* to_top = "\x1b[H";
constexpr const char* clear_line = "\x1b[K";
constexpr const char* clear_below = "\x1b[J";

/// Bypasses `std::cout`, which would escape the control sequences.
void send(const std::string& text) {
  (void)std::fputs(text.c_str(), stdout);
  (void)std::fflush(stdout);
}

winsize window_size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
    return {24, 80, 0, 0};
  return size;
}

std::string_view first_characters(std::string_view text, std::size_t count) {
  for (std::size_t i = 0; i < text.size(); ++i)
    if ((static_cast<unsigned char>(text[i]) & 0xC0U) != 0x80 && count-- == 0)
      return text.substr(0, i);
  return text;
}

} // namespace

full_screen::full_screen() {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const auto signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH})
    sigaddset(&awaited, signal);
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  signals_ = file_descriptor{signalfd(-1, &awaited, SFD_CLOEXEC)};

  tcgetattr(STDIN_FILENO, &first_modes_);
  auto modes = first_modes_;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  send(enter);
}

full_screen::~full_screen() {
  send(leave);
  tcsetattr(STDIN_FILENO, TCSANOW, &first_modes_);
}

bool full_screen::is_possible() {
  return isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1;
}

std::size_t full_screen::rows() {
  return window_size().ws_row;
}

void full_screen::draw(const std::vector<std::string>& lines) {
  const auto size = window_size();
  std::string frame = to_top;
  for (std::size_t i = 0; i < std::min<std::size_t>(lines.size(), size.ws_row); ++i) {
    auto line = terminal_safe(lines[i]);
    std::ranges::replace(line, '\n', ' ');
    frame.append(i == 0 ? "" : "\n")
        .append(first_characters(line, size.ws_col - 1U))
        .append(clear_line);
  }
  send(frame + clear_below);
}

bool full_screen::is_dismissed(duration max_wait) const {
  std::array<pollfd, 2> sources{{{STDIN_FILENO, POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
  if (poll(sources.data(), sources.size(), static_cast<int>(max_wait / 1ms)) <= 0)
    return false;
  if (signalfd_siginfo signal{}; sources[1].revents != 0)
    return read(signals_.get(), &signal, sizeof signal) <= 0 || signal.ssi_signo != SIGWINCH;
  char key = 0;
  return read(STDIN_FILENO, &key, 1) <= 0 || key == 'q';
}

} // namespace troupe::cli
