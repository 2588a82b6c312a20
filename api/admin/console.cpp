#include "api/context.hpp"
#include "net/auth/admin_tokens.hpp"

namespace troupe::api {

namespace {

struct console_file {
  std::string_view name;
  std::string_view content;
};

constexpr auto files = std::to_array<console_file>({
#include "api/console.inc"
});

/// Keeps users' text from becoming markup even after a bug, and other pages from framing ours.
constexpr std::string_view content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

std::string_view media_type_of(std::string_view name) {
  if (name.ends_with(".js"))
    return "text/javascript; charset=utf-8";
  if (name.ends_with(".css"))
    return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

} // namespace

void serve_console(request& call) {
  if (call.method() != "GET" && call.method() != "HEAD")
    call.refuse_method();
  const auto& path = call.segments();
  if (!call.stream().head().target.starts_with("/console/")) {
    call.add_header("Location", "/console/");
    return call.respond(302, "{}");
  }
  const auto name = path.size() == 1 ? "index.html" : path[1];
  const auto* file = std::ranges::find(files, name, &console_file::name);
  if (file == files.end() || path.size() > 2)
    call.refuse_path();
  call.add_header("Content-Security-Policy", content_policy);
  call.add_header("X-Content-Type-Options", "nosniff");
  call.add_header("Referrer-Policy", "no-referrer");
  call.add_header("Cross-Origin-Resource-Policy", "same-origin");
  call.begin(media_type_of(name), file->content.size());
  call.send(file->content);
}

void serve_session(const context& api, request& call) {
  if (call.method() != "POST")
    call.refuse_method();
  const auto expiry = this_second() + call.count("seconds", 12h / 1s, 7 * 24h / 1s);
  call.respond({{"token", net::session_token(api.config.admin_token, {expiry, call.flag("state")})},
                {"expires", precise_timestamp(wall_time{expiry * 1s})}});
}

} // namespace troupe::api
