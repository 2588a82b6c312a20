#include "ledger/records.hpp"

#include "base/text.hpp"

namespace troupe::ledger {

std::string pack_headers(const header_list& headers) {
  std::string lines;
  for (const auto& [name, value] : headers)
    if (name.find_first_of(":\r\n") == std::string::npos &&
        value.find_first_of("\r\n") == std::string::npos)
      lines.append(name).append(":").append(value).append("\n");
  return lines;
}

header_list unpack_headers(std::string_view lines) {
  header_list headers;
  for (const auto line : split(lines, '\n'))
    if (const auto colon = line.find(':'); colon != std::string_view::npos)
      headers.emplace_back(line.substr(0, colon), line.substr(colon + 1));
  return headers;
}

request_record request_of(function_call call) {
  return {.method = std::move(call.method),
          .path = std::move(call.path),
          .is_forwarded = call.attempt.is_forwarded,
          .host = std::move(call.attempt.host),
          .mount = std::move(call.attempt.mount),
          .headers = pack_headers(call.headers),
          .body = std::move(call.body)};
}

} // namespace troupe::ledger
