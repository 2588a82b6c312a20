#pragma once

namespace troupe {

/// Joins lambdas into one visitor for `std::visit`.
template <class... Lambdas>
struct overloaded : Lambdas... {
  using Lambdas::operator()...;
};

template <class... Lambdas>
overloaded(Lambdas...) -> overloaded<Lambdas...>;

} // namespace troupe
