#include "resources/names.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace troupe {

namespace {

bool is_word(std::string_view text) {
  return !text.empty() && text.front() != '-' && text.back() != '-' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

} // namespace

bool is_dns_label(std::string_view text) {
  return text.size() <= 63 && is_word(text);
}

bool is_dns_subdomain(std::string_view text) {
  const auto words = split(text, '.');
  return text.size() <= 253 && std::all_of(words.begin(), words.end(), is_word);
}

} // namespace troupe
