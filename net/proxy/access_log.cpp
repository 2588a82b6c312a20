#include "net/proxy/access_log.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

#include <fcntl.h>

namespace troupe::net {

namespace {

/// Lets lines gather, so that a busy node wakes the writer and writes seldom.
constexpr duration write_pause = 20ms;

file_descriptor open_log(const std::string& path) {
  if (path == "-")
    return file_descriptor{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
  // Opening a pipe that has no reader would wait for one.
  auto file = open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0640);
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

void follow_rotation(const std::string& path, file_descriptor& file) {
  try {
    const auto own_name = "/proc/self/fd/" + std::to_string(file.get());
    if (std::error_code unknown; path != "-" && !fs::equivalent(path, own_name, unknown))
      file = open_log(path);
  } catch (const error&) { // The file that was moved away is better than none.
  }
}

} // namespace

access_log::access_log(const std::string& path)
    : lines_{{"the access log loses lines", write_pause, max_unwritten_bytes},
             [path, file = std::make_shared<file_descriptor>(open_log(path))](const auto& batch) {
               follow_rotation(path, *file);
               write_all(*file, batch);
             }} {}

void access_log::add(const incoming_call& ended, std::string_view client, std::string_view function,
                     time_point now) {
  const auto& request = ended.request();
  // A query may hold a secret.
  const auto path = request.target.substr(0, request.target.find('?'));
  const auto line = to_compact_json(json::object{{"time", precise_timestamp(wall_now())},
                                                 {"client", valid_utf8(client)},
                                                 {"method", request.method},
                                                 {"path", valid_utf8(path)},
                                                 {"status", ended.status()},
                                                 {"bytes", ended.response_bytes()},
                                                 {"tookMs", in_milliseconds(now - ended.began())},
                                                 {"function", function},
                                                 {"requestId", valid_utf8(ended.request_id())}}) +
                    '\n';
  lines_.add(line);
}

} // namespace troupe::net
