#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace troupe::net {

/// An IPv4 address is in its IPv6 form, as a listener on `::` sees it.
struct ip_address {
  std::array<std::uint8_t, 16> bytes{};

  [[nodiscard]] static std::optional<ip_address> parse(std::string_view text);

  [[nodiscard]] bool is_v4() const;
  /// With all but the first `bits` cleared.
  [[nodiscard]] ip_address network(unsigned bits) const;

  /// What one client is taken to have: an IPv4 address, or a /64 of IPv6.
  [[nodiscard]] ip_address subscriber() const { return is_v4() ? *this : network(64); }

  auto operator<=>(const ip_address&) const = default;
};

class address_ranges {
public:
  /// An address, or a range such as `10.0.0.0/8`. Returns false if it is neither.
  [[nodiscard]] bool add(std::string_view text);
  [[nodiscard]] bool contains(std::string_view address) const;

private:
  std::vector<std::pair<ip_address, unsigned>> networks_;
};

} // namespace troupe::net
