#pragma once

#include "base/file_descriptor.hpp"

#include <string>
#include <string_view>
#include <vector>

// What passes between the node and systemd. A predecessor passes files in the same way.
namespace troupe::node {

struct named_file {
  std::string name;
  file_descriptor file;
};

/// The files that this process was started with, by `LISTEN_FDS` and `LISTEN_FDNAMES`. Call it
/// once, before there is a thread.
[[nodiscard]] std::vector<named_file> take_passed_files();

/// Removes the first file of that name from the list. Empty if there is none.
[[nodiscard]] file_descriptor take_file(std::vector<named_file>& files, std::string_view name);

/// Sends systemd a state such as `READY=1`, with a file if one is given. Does nothing unless
/// `NOTIFY_SOCKET` is set.
void tell_service_manager(std::string_view state, const file_descriptor& file = {});

} // namespace troupe::node
