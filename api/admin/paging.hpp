#pragma once

#include "api/request.hpp"

#include <span>

namespace troupe::api {

/// The part of a list that a request asks for.
struct paging {
  static constexpr std::size_t all = std::numeric_limits<std::uint32_t>::max();

  paging() = default;
  explicit paging(const request& call, std::size_t usual_limit = 500);

  /// By its namespace, and by the search, which may also be found in `more`.
  [[nodiscard]] bool admits(const object_key& key, std::string_view more = {}) const;
  [[nodiscard]] bool is_found_in(std::string_view text) const;

  template <class Items>
  [[nodiscard]] auto cut(Items& items) const {
    const auto rest = std::span{items.data(), items.size()}.subspan(std::min(offset, items.size()));
    return rest.first(std::min(limit, rest.size()));
  }

  std::size_t offset = 0;
  std::size_t limit = all;
  std::string ns;
  std::string search;
};

/// The parameter's values, between commas. Throws for one that is not among `choices`.
[[nodiscard]] std::vector<std::string> chosen(const request& call, std::string_view name,
                                              const std::vector<std::string>& choices);

/// No choice admits everything.
[[nodiscard]] bool is_among(const std::vector<std::string>& chosen, std::string_view value);

} // namespace troupe::api
