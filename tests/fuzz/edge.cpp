// The small formats that a caller, an identity provider or a function brings.

#include "base/text.hpp"
#include "net/auth/key_set.hpp"
#include "net/proxy/redirect.hpp"
#include "net/traces/trace_context.hpp"
#include "resources/credentials.hpp"
#include "tests/fuzz/targets.hpp"
#include "workers/log_format.hpp"

#include <algorithm>

namespace troupe::fuzz {

/// A JWT, and on the next line a JWKS document.
void tokens(std::string_view input) {
  const auto text = input.substr(0, input.find('\n'));
  const auto locator = locator_of(text);
  require(locator.empty() || text.starts_with(credential_prefix), "only a key has a locator");
  const auto token = value_of(net::signed_token::parse(text));
  require(token.payload.find_first_of("\r\n ") == std::string_view::npos, "it fits in a header");
  (void)token.claims();
  const net::key_set keys{input.substr(text.size())};
  require(!keys.verifies(token) || keys.has_key_for(token), "only a known key verifies");
}

void lines(std::string_view input) {
  if (const auto trace = net::trace_context::parse(input))
    require(input.substr(2, 51) == trace->text().substr(2, 51), "a trace keeps its ids");
  const auto whole = valid_utf8(input);
  const auto line = workers::parse_log_line(whole);
  require(whole.ends_with(line.text) && valid_utf8(line.text) == line.text,
          "a line loses no more than a prefix");
  const auto moved = net::redirect_answer({input, "/", ""}, {});
  require(std::ranges::count(moved.headers, '\n') <= 2, "a host adds no header");
  const auto normal = net::normalized_path(input);
  require(normal.starts_with('/') && normal.find("/../") == std::string::npos,
          "a normalized path stays below the root");
}

} // namespace troupe::fuzz
