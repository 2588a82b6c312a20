#include "local/launcher/listeners.hpp"

#include "local/launcher/process.hpp"

#include <fmt/format.h>
#include <map>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace troupe::local {

namespace {

struct open_socket {
  pid_t process;
  int number;
};

/// By inode.
std::map<std::uint64_t, open_socket> sockets_of(pid_t root) {
  std::map<std::uint64_t, open_socket> sockets;
  for (const auto id : with_descendants({root})) {
    std::error_code gone;
    for (fs::directory_iterator file{fmt::format("/proc/{}/fd", id), gone}, end;
         !gone && file != end; file.increment(gone))
      if (struct stat facts{}; stat(file->path().c_str(), &facts) == 0 && S_ISSOCK(facts.st_mode))
        sockets.try_emplace(facts.st_ino, open_socket{id, std::stoi(file->path().filename())});
  }
  return sockets;
}

std::vector<workers::tcp_socket> listeners_among(const std::map<std::uint64_t, open_socket>& own) {
  auto all = own.empty() ? std::vector<workers::tcp_socket>{} : workers::tcp_sockets();
  std::erase_if(all,
                [&](const auto& one) { return !one.is_listening || !own.contains(one.inode); });
  return all;
}

} // namespace

std::vector<workers::tcp_socket> listeners_of(pid_t root) {
  return listeners_among(sockets_of(root));
}

bool keep_on_loopback(pid_t root) {
  auto is_done = true;
  constexpr int loopback = 1; // The device's index in every network namespace.
  const auto own = sockets_of(root);
  for (const auto& listener : listeners_among(own)) {
    if (listener.is_loopback)
      continue;
    const auto [id, number] = own.at(listener.inode);
    const file_descriptor holder{static_cast<int>(syscall(SYS_pidfd_open, id, 0))};
    const file_descriptor socket{
        static_cast<int>(syscall(SYS_pidfd_getfd, holder.get(), number, 0))};
    // Without privileges a device can be set only once, so a repeat must not count as a refusal.
    int index = 0;
    socklen_t size = sizeof index;
    getsockopt(socket.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &index, &size);
    is_done &= index == loopback || setsockopt(socket.get(), SOL_SOCKET, SO_BINDTOIFINDEX,
                                               &loopback, sizeof loopback) == 0;
  }
  return is_done;
}

} // namespace troupe::local
