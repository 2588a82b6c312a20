#include "local/launcher/listeners.hpp"

#include "local/launcher/process.hpp"
#include "messages/text.hpp"

#include <netinet/tcp.h>

#include <fstream>
#include <iterator>
#include <sstream>

namespace troupe::local {

std::set<std::uint16_t> listening_ports(pid_t root) {
  std::set<std::string> open_files;
  for (const auto id : with_descendants({root})) {
    std::error_code gone;
    for (fs::directory_iterator file{"/proc/" + std::to_string(id) + "/fd", gone}, end;
         !gone && file != end; file.increment(gone))
      if (std::error_code closed; file->is_socket(closed))
        open_files.insert(fs::read_symlink(file->path(), closed));
  }

  std::set<std::uint16_t> ports;
  for (const auto* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table{path};
    for (std::string line; !open_files.empty() && std::getline(table, line);) {
      std::istringstream words{line};
      const std::vector<std::string> columns{std::istream_iterator<std::string>{words}, {}};
      constexpr std::size_t local = 1;
      constexpr std::size_t state = 3;
      constexpr std::size_t inode = 9;
      if (columns.size() > inode && parse_integer<int>(columns[state], 16) == TCP_LISTEN &&
          open_files.contains("socket:[" + columns[inode] + ']'))
        ports.insert(
            parse_integer<std::uint16_t>(split(columns[local], ':').back(), 16).value_or(0));
    }
  }
  return ports;
}

} // namespace troupe::local
