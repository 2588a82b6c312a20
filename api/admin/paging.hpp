#pragma once

#include "api/request.hpp"

#include <span>

namespace troupe::api {

/// The part of a list that a request asks for.
struct paging {
  static constexpr std::size_t all = std::numeric_limits<std::uint32_t>::max();

  paging() = default;
  explicit paging(const request& call, std::size_t usual_limit = 500);

  /// Whether the key is in the namespace, and the search text is in the key or in `more`.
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

/// The text that the console shows in a function's row, besides its name.
[[nodiscard]] std::string searched_text(const json::object& row);

/// The parameter's comma-separated values. Throws if one is not among `choices`.
[[nodiscard]] std::vector<std::string> chosen(const request& call, std::string_view name,
                                              const std::vector<std::string>& choices);

/// Also true if `chosen` is empty.
[[nodiscard]] bool is_among(const std::vector<std::string>& chosen, std::string_view value);

} // namespace troupe::api
