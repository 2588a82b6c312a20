#include "net/proxy/addresses.hpp"

#include "base/text.hpp"

#include <arpa/inet.h>

#include <algorithm>

namespace troupe::net {

namespace {

constexpr unsigned all_bits = 128;
constexpr unsigned v4_prefix_bits = 96;
constexpr ip_address v4_prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

} // namespace

std::optional<ip_address> ip_address::parse(std::string_view text) {
  const std::string terminated{text};
  auto found = v4_prefix;
  if (inet_pton(AF_INET, terminated.c_str(), &found.bytes[v4_prefix_bits / 8]) == 1 ||
      inet_pton(AF_INET6, terminated.c_str(), found.bytes.data()) == 1)
    return found;
  return std::nullopt;
}

bool ip_address::is_v4() const {
  return network(v4_prefix_bits) == v4_prefix;
}

ip_address ip_address::network(unsigned bits) const {
  auto masked = *this;
  for (auto& byte : masked.bytes) {
    const auto kept = std::min(bits, 8U);
    byte &= static_cast<std::uint8_t>(0xff00U >> kept);
    bits -= kept;
  }
  return masked;
}

bool address_ranges::add(std::string_view text) {
  const auto parts = split(text, '/');
  const auto address = ip_address::parse(parts.front());
  const auto implied = parts.front().find(':') == std::string_view::npos ? v4_prefix_bits : 0;
  const auto bits = parts.size() == 1
                        ? all_bits
                        : implied + parse_integer<std::uint8_t>(parts[1]).value_or(all_bits + 1);
  if (!address || parts.size() > 2 || bits > all_bits)
    return false;
  networks_.emplace_back(address->network(bits), bits);
  return true;
}

bool address_ranges::contains(std::string_view address) const {
  const auto parsed = networks_.empty() ? std::nullopt : ip_address::parse(address);
  return parsed && std::ranges::any_of(networks_, [&](const auto& range) {
           return parsed->network(range.second) == range.first;
         });
}

} // namespace troupe::net
