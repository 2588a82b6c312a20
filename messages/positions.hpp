#pragma once

#include "base/failure.hpp"
#include "resources/kinds.hpp"

#include <optional>

namespace troupe {

/// Stored in each position's JSON. A new format raises it, and older formats must stay readable.
inline constexpr std::int64_t position_format = 1;
/// A ConfigMap holds little more.
inline constexpr std::size_t max_position_bytes = 1'000'000;

/// Keeps the positions of timers and watches, by trigger uid. It blocks, and is for one thread.
class position_store {
public:
  /// A value of `nullopt` removes the position.
  using edits = std::map<std::string, std::optional<std::string>>;

  virtual ~position_store() = default;

  [[nodiscard]] virtual string_map load() = 0;

  /// For a store whose positions may change hands one by one, as in a restart: the present value,
  /// which is empty if there is none. Nothing if that of `load` still stands.
  [[nodiscard]] virtual std::optional<std::string> load_again(const std::string& /*uid*/) {
    return std::nullopt;
  }

  /// Returns the edits that failed, or throws if all did. The others are durable. `conflict` means
  /// that another node has written that position since `load`.
  [[nodiscard]] virtual std::map<std::string, failure> save(const edits& wanted) = 0;
};

} // namespace troupe
