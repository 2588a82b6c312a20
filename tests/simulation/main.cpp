#include "base/text.hpp"
#include "tests/simulation/scenarios.hpp"

#include <iostream>

using namespace troupe;
using namespace troupe::simulation;

namespace {

constexpr const char* usage = R"(Usage:
  troupe-simulation seeds COUNT [FIRST]     fails at the first seed that breaks a promise
  troupe-simulation trace SEED              prints all that happens with one
  troupe-simulation planted                 fails unless each planted bug is found
  troupe-simulation load ROUTERS FUNCTIONS  reports the pool manager's load
)";

std::string run_seed(std::uint64_t seed) {
  return run_storm(seed, bug::none) +
         "; stored calls: " + run_stored_calls(seed, ledger_bug::none) +
         "; turns: " + run_turns(seed, turn_bug::none);
}

void run_with(std::uint64_t seed, bug planted) {
  run_storm(seed, planted);
}

void run_with(std::uint64_t seed, ledger_bug planted) {
  run_stored_calls(seed, planted);
}

void run_with(std::uint64_t seed, turn_bug planted) {
  run_turns(seed, planted);
}

bool run_seeds(std::uint64_t count, std::uint64_t first) {
  for (auto seed = first; seed < first + count; ++seed) {
    try {
      const auto summary = run_seed(seed);
      if (seed == first && run_seed(seed) != summary)
        throw violation{"a second run went differently"};
      if (seed == first)
        std::cout << "seed " << seed << ": " << summary << '\n';
    } catch (const std::exception& thrown) {
      std::cout << "seed " << seed << ": " << thrown.what() << '\n';
      return false;
    }
  }
  std::cout << count << " seeds passed\n";
  return true;
}

bool finds(auto planted, const char* what) {
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    try {
      run_with(seed, planted);
    } catch (const violation& found) {
      std::cout << what << ": at seed " << seed << ", " << found.what() << '\n';
      return true;
    }
  }
  std::cout << what << ": not found\n";
  return false;
}

bool run(const std::vector<std::string_view>& words) {
  const auto number = [&](std::size_t position) {
    return position < words.size() ? parse_integer<std::uint64_t>(words[position]).value_or(0) : 0;
  };
  const auto command = words.empty() ? "" : words[0];
  if (command == "seeds" && number(1) > 0)
    return run_seeds(number(1), std::max<std::uint64_t>(number(2), 1));
  if (command == "trace" && number(1) > 0)
    return !run_storm(number(1), bug::none, &std::cout).empty();
  if (command == "planted")
    return finds(bug::a_successor_awaits_no_router, "a successor awaits no router") &&
           finds(bug::leases_end_with_their_link, "leases end with their link") &&
           finds(bug::a_return_is_forgotten, "a return is forgotten") &&
           finds(bug::a_board_misses_updates, "a board misses updates") &&
           finds(ledger_bug::a_lost_take_is_forgotten, "a lost take is forgotten") &&
           finds(ledger_bug::a_successor_takes_live_calls, "a successor takes live calls") &&
           finds(turn_bug::a_commit_ignores_the_version, "a commit ignores the version");
  if (command == "load" && number(1) > 0) {
    report_load(number(1), number(2), std::cout);
    return true;
  }
  std::cerr << usage;
  return false;
}

} // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc}) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& thrown) {
    std::cout << thrown.what() << '\n';
    return EXIT_FAILURE;
  }
}
