#include "net/sites/file_answer.hpp"

#include "base/text.hpp"
#include "base/url.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace troupe::net {

namespace {

file_answer refusal(int status, std::string_view text) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, text};
}

bool accepts(const message_head& request, std::string_view encoding) {
  return std::ranges::any_of(split(request.find("Accept-Encoding"), ','), [&](auto offer) {
    const auto parts = split(offer, ';');
    const auto is_refused = parts.size() > 1 && parts[1].find_first_of("123456789") == offer.npos;
    return equal_ignoring_case(trim(parts.front()), encoding) && !is_refused;
  });
}

bool is_cached(const message_head& request, std::string_view etag) {
  const auto known = trim(request.find("If-None-Match"));
  return known == "*" || known.find(etag) != std::string_view::npos;
}

/// Narrows the answer to the requested range. As HTTP allows, several ranges get the whole file.
void apply_range(std::string_view header, file_answer& answer) {
  constexpr std::string_view unit = "bytes=";
  if (!header.starts_with(unit))
    return;
  const auto ends = split(header.substr(unit.size()), '-');
  const auto from = parse_integer<std::uint64_t>(ends.front());
  const auto to = parse_integer<std::uint64_t>(ends.back());
  const auto is_suffix = ends.front().empty() && to;
  if (ends.size() != 2 || !(is_suffix || (from && (to ? *from <= *to : ends.back().empty()))))
    return;
  const auto size = answer.size;
  const auto first = is_suffix ? size - std::min(size, *to) : *from;
  if (first >= size) {
    answer = refusal(416, "416 the range lies outside the file\n");
    answer.headers.emplace_back("Content-Range", fmt::format("bytes */{}", size));
    return;
  }
  const auto last = is_suffix ? size - 1 : std::min(to.value_or(size), size - 1);
  answer.status = 206;
  answer.headers.emplace_back("Content-Range", fmt::format("bytes {}-{}/{}", first, last, size));
  answer.offset += first;
  answer.size = last - first + 1;
}

file_answer send(const site::page& page, const message_head& request, int status = 200) {
  const auto condition = request.find("If-Range");
  const auto range = status == 200 && (condition.empty() || condition == page.variants.back().etag)
                         ? request.find("Range")
                         : "";
  const auto& chosen = *std::ranges::find_if(page.variants, [&](const site::variant& one) {
    return one.encoding.empty() || (range.empty() && accepts(request, one.encoding));
  });
  // A deploy may change any file, so a browser must ask again. The ETag makes that cheap.
  file_answer answer{status, {{"ETag", chosen.etag}, {"Cache-Control", "no-cache"}}};
  if (page.variants.size() > 1)
    answer.headers.emplace_back("Vary", "Accept-Encoding");
  if (status == 200 && is_cached(request, chosen.etag)) {
    answer.status = 304;
    return answer;
  }
  answer.headers.emplace_back("Content-Type", page.media_type);
  answer.headers.emplace_back("Accept-Ranges", "bytes");
  if (!chosen.encoding.empty())
    answer.headers.emplace_back("Content-Encoding", chosen.encoding);
  answer.offset = chosen.offset;
  answer.size = chosen.size;
  apply_range(range, answer);
  return answer;
}

/// Relative links in an index page need the slash. The `Location` is relative too, so that it holds
/// behind any proxy, and cannot name another host.
file_answer add_slash(std::string_view public_path, std::string_view query) {
  return {
      301,
      {{"Location", fmt::format("./{}/{}", public_path.substr(public_path.rfind('/') + 1), query)},
       {"Cache-Control", "no-cache"}}};
}

/// A missing script or picture must not get a page.
bool wants_page(const message_head& request, std::string_view path) {
  return !fs::path{path}.has_extension() ||
         request.find("Accept").find("text/html") != std::string_view::npos;
}

} // namespace

file_answer answer_from(const site& files, const file_request& request) {
  const auto& head = request.head;
  if (head.method != "GET" && head.method != "HEAD") {
    auto answer =
        head.method == "OPTIONS" ? file_answer{204} : refusal(405, "405 method not allowed\n");
    answer.headers.emplace_back("Allow", "GET, HEAD, OPTIONS");
    return answer;
  }
  const auto decoded = percent_decode(request.path).value_or("/.");
  const auto path = decoded.substr(1);
  if (const auto* page = files.find(path))
    return send(*page, head);

  const auto public_path = head.target.substr(0, head.target.find('?'));
  const auto* index =
      files.find(decoded.ends_with('/') ? path + "index.html" : path + "/index.html");
  if (index != nullptr && request.is_below_prefix && !public_path.ends_with('/'))
    return add_slash(public_path, head.target.substr(public_path.size()));
  if (const auto* page = index != nullptr ? index : files.find(path + ".html"))
    return send(*page, head);
  if (const auto* page = files.find(request.fallback);
      page != nullptr && wants_page(head, path) && decoded.find("/.") == std::string::npos)
    return send(*page, head);
  const auto* apology = files.find("404.html");
  return apology != nullptr ? send(*apology, head, 404) : refusal(404, "404 page not found\n");
}

} // namespace troupe::net
