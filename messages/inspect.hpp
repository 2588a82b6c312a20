#pragma once

#include <caf/meta/type_name.hpp>

/// Lets CAF serialize these members of an `x`. Their order is the form on the wire.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TROUPE_INSPECT(type, ...)                                                                  \
  template <class Inspector>                                                                       \
  typename Inspector::result_type inspect(Inspector& f, type& x) {                                 \
    return f(caf::meta::type_name(#type), __VA_ARGS__);                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
