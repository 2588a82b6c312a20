#include "net/sites/media_types.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>

namespace troupe::net {

namespace {

constexpr auto types_by_extension = std::to_array<std::pair<const char*, const char*>>({
    {"html", "text/html; charset=utf-8"},
    {"htm", "text/html; charset=utf-8"},
    {"css", "text/css; charset=utf-8"},
    {"js", "text/javascript; charset=utf-8"},
    {"mjs", "text/javascript; charset=utf-8"},
    {"cjs", "text/javascript; charset=utf-8"},
    {"txt", "text/plain; charset=utf-8"},
    {"md", "text/markdown; charset=utf-8"},
    {"csv", "text/csv; charset=utf-8"},
    {"ics", "text/calendar; charset=utf-8"},
    {"vtt", "text/vtt; charset=utf-8"},
    {"json", "application/json"},
    {"map", "application/json"},
    {"jsonld", "application/ld+json"},
    {"webmanifest", "application/manifest+json"},
    {"xml", "application/xml"},
    {"xhtml", "application/xhtml+xml"},
    {"rss", "application/rss+xml"},
    {"atom", "application/atom+xml"},
    {"yaml", "application/yaml"},
    {"yml", "application/yaml"},
    {"wasm", "application/wasm"},
    {"pdf", "application/pdf"},
    {"zip", "application/zip"},
    {"gz", "application/gzip"},
    {"epub", "application/epub+zip"},
    {"svg", "image/svg+xml"},
    {"png", "image/png"},
    {"jpg", "image/jpeg"},
    {"jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"webp", "image/webp"},
    {"avif", "image/avif"},
    {"bmp", "image/bmp"},
    {"ico", "image/x-icon"},
    {"woff", "font/woff"},
    {"woff2", "font/woff2"},
    {"ttf", "font/ttf"},
    {"otf", "font/otf"},
    {"mp3", "audio/mpeg"},
    {"m4a", "audio/mp4"},
    {"ogg", "audio/ogg"},
    {"opus", "audio/ogg"},
    {"wav", "audio/wav"},
    {"flac", "audio/flac"},
    {"mp4", "video/mp4"},
    {"mov", "video/quicktime"},
    {"webm", "video/webm"},
    {"m3u8", "application/vnd.apple.mpegurl"},
});

} // namespace

std::string_view media_type_of(std::string_view file_name) {
  if (const auto dot = file_name.rfind('.'); dot != std::string_view::npos)
    for (const auto& [extension, type] : types_by_extension)
      if (equal_ignoring_case(file_name.substr(dot + 1), extension))
        return type;
  return "application/octet-stream";
}

bool is_compressible(std::string_view media_type) {
  constexpr std::array endings{"json", "xml", "yaml", "wasm", "ttf", "otf"};
  return media_type.starts_with("text/") ||
         std::ranges::any_of(endings, [&](auto ending) { return media_type.ends_with(ending); });
}

} // namespace troupe::net
