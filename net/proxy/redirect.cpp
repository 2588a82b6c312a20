#include "net/proxy/redirect.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::net {

namespace {

constexpr std::string_view challenge_prefix = "/.well-known/acme-challenge/";

bool is_made_of(std::string_view text, std::string_view symbols) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_alphanumeric(c) || symbols.find(c) != std::string_view::npos;
  });
}

} // namespace

answer redirect_answer(const request_target& target, const redirect_settings& settings) {
  if (!settings.challenges_root.empty() && target.path.starts_with(challenge_prefix) &&
      is_made_of(target.path.substr(challenge_prefix.size()), "-_")) {
    // This reads a few bytes that were just written, a few times per certificate.
    auto found =
        attempt([&] { return read_file(settings.challenges_root + std::string{target.path}); });
    if (auto* text = std::get_if<std::string>(&found))
      return {200, std::move(*text), "Content-Type: text/plain\r\n"};
  }
  const auto name_end = target.host.starts_with('[') ? target.host.find(']') + 1 : 0;
  const auto host = target.host.substr(0, target.host.find(':', name_end));
  if (!is_made_of(host, "-_.:[]"))
    return text_answer(400, "400 Bad Request: the request needs a Host, to be sent on to HTTPS");
  // Unlike 301, this has a client repeat its method and its body.
  auto moved = text_answer(308, "308 Permanent Redirect: use HTTPS");
  append_header(moved.headers, "Location",
                fmt::format("https://{}{}{}{}", host,
                            settings.port == 443 ? "" : fmt::format(":{}", settings.port),
                            target.path, target.query));
  return moved;
}

} // namespace troupe::net
