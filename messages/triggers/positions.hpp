#pragma once

#include "messages/failure.hpp"
#include "messages/kinds.hpp"

#include <optional>

namespace troupe {

/// In each position's JSON. A change of its form raises it, and must still read the older ones.
inline constexpr std::int64_t position_format = 1;
/// A ConfigMap holds little more.
inline constexpr std::size_t max_position_bytes = 1'000'000;

/// Where timers and watches keep their place, by the trigger's uid. It blocks, on one thread.
class position_store {
public:
  /// Nothing removes a position.
  using edits = std::map<std::string, std::optional<std::string>>;

  virtual ~position_store() = default;

  [[nodiscard]] virtual string_map load() = 0;

  /// Returns the edits that failed, or throws if all did. The others are durable. `conflict` means
  /// that another node has written that position since `load`.
  [[nodiscard]] virtual std::map<std::string, failure> save(const edits& wanted) = 0;
};

} // namespace troupe
