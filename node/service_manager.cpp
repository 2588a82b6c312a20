#include "node/service_manager.hpp"

#include "base/text.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>

namespace troupe::node {

namespace {

std::string take_variable(const char* name) {
  const auto* found = std::getenv(name);
  std::string value = found != nullptr ? found : "";
  unsetenv(name);
  return value;
}

} // namespace

std::vector<named_file> take_passed_files() {
  const auto receiver = take_variable("LISTEN_PID");
  const auto count = parse_integer<std::uint8_t>(take_variable("LISTEN_FDS")).value_or(0);
  const auto all_names = take_variable("LISTEN_FDNAMES");
  const auto names = split(all_names, ':');
  std::vector<named_file> files;
  // A predecessor names no receiver, since it cannot know our id in time.
  if (!receiver.empty() && parse_integer<pid_t>(receiver) != getpid())
    return files;
  for (std::size_t i = 0; i < count; ++i)
    if (const auto number = STDERR_FILENO + 1 + static_cast<int>(i);
        fcntl(number, F_SETFD, FD_CLOEXEC) == 0)
      files.push_back({std::string{i < names.size() ? names[i] : ""}, file_descriptor{number}});
  return files;
}

file_descriptor take_file(std::vector<named_file>& files, std::string_view name) {
  const auto found = std::ranges::find(files, name, &named_file::name);
  if (found == files.end())
    return {};
  auto file = std::move(found->file);
  files.erase(found);
  return file;
}

void tell_service_manager(std::string_view state, const file_descriptor& file) {
  const auto* name = std::getenv("NOTIFY_SOCKET");
  if (name == nullptr)
    return;
  sockaddr_un address{AF_UNIX, {}};
  const auto length = std::string_view{name}.copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@')
    address.sun_path[0] = '\0';
  std::string text{state};
  iovec content{text.data(), text.size()};
  msghdr message{};
  message.msg_name = &address;
  message.msg_namelen = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length);
  message.msg_iov = &content;
  message.msg_iovlen = 1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  if (const auto number = file.get(); file) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    auto* part = CMSG_FIRSTHDR(&message);
    part->cmsg_len = CMSG_LEN(sizeof number);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(part), &number, sizeof number);
  }
  const file_descriptor way{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sendmsg(way.get(), &message, MSG_NOSIGNAL);
}

} // namespace troupe::node
