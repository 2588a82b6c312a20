#pragma once

#include "net/http/head.hpp"
#include "net/sites/site.hpp"

namespace troupe::net {

/// How a request to a static function is answered. The body is `text`, and then `size` bytes of the
/// site from `offset` on.
struct file_answer {
  int status = 200;
  std::vector<std::pair<std::string_view, std::string>> headers = {};
  std::string_view text = {};
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct file_request {
  const message_head& head;
  std::string_view path; ///< Within the site, and still escaped.
  bool is_below_prefix;  ///< The route also takes the public path with a slash at its end.
  std::string_view fallback;
};

[[nodiscard]] file_answer answer_from(const site& files, const file_request& request);

} // namespace troupe::net
