#pragma once

#include "messages/protocols/fleets.hpp"

namespace troupe::actors {

/// Applies an `adjust_scaling` to the functions on their way to the scheduler, which therefore
/// needs to know nothing of it.
class scaling_adjuster {
public:
  using functions = std::vector<change<resolved_function>>;

  /// Returns those of the scheduler's functions that change.
  [[nodiscard]] functions replace(adjust_scaling next,
                                  const std::map<object_key, function_ptr>& scheduled);

  [[nodiscard]] functions apply(functions news);

private:
  adjust_scaling adjustment_;
  std::map<object_key, function_ptr> originals_; ///< Of those that are adjusted.
};

} // namespace troupe::actors
