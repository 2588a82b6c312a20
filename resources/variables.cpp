#include "resources/variables.hpp"

#include <algorithm>
#include <array>

namespace troupe {

std::string expand_variables(std::string_view text, const string_map& known) {
  std::string result;
  while (!text.empty() && result.size() <= max_variable_bytes) {
    const auto end = text.starts_with("$(") ? text.find(')') : std::string_view::npos;
    if (end == std::string_view::npos) {
      result += text.front();
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
      continue;
    }
    const auto found = known.find(text.substr(2, end - 2));
    result += found != known.end() ? std::string_view{found->second} : text.substr(0, end + 1);
    text.remove_prefix(end + 1);
  }
  return result;
}

bool is_read_at_start(std::string_view name) {
  constexpr std::array prefixes{"NODE_",  "UV_",     "PYTHON",    "LD_",      "MALLOC_",
                                "LC_",    "SENTRY_", "SSL_CERT_", "OPENSSL_", "FLASK_",
                                "GLIBC_", "GEVENT_", "ICU_"};
  constexpr std::array names{"TZ",   "LANG",   "LANGUAGE",          "LOCALDOMAIN", "RES_OPTIONS",
                             "HOME", "TMPDIR", "BODY_PARSER_LIMIT", "LOAD_ESM"};
  return std::find(names.begin(), names.end(), name) != names.end() ||
         std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

} // namespace troupe
