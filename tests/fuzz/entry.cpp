// libFuzzer's entry points. The first argument names the target.

#include "base/failure.hpp"
#include "cli/output.hpp"
#include "tests/fuzz/targets.hpp"

#include <map>

namespace {

void (*chosen)(std::string_view) = nullptr; // NOLINT(*-non-const-global-variables)

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace troupe::fuzz;
  const std::map<std::string_view, decltype(chosen)> targets{
      {"http", http},     {"routes", routes}, {"cron", cron},       {"durations", durations},
      {"specs", specs},   {"dumps", dumps},   {"watches", watches}, {"http2", http2},
      {"tokens", tokens}, {"lines", lines}};
  require(*argc > 1 && targets.contains((*argv)[1]),
          "the first argument is a folder's name in tests/fuzz/corpus");
  chosen = targets.at((*argv)[1]);
  (*argv)[1] = (*argv)[0];
  ++*argv;
  --*argc;
  troupe::cli::show_warnings(false);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    chosen({reinterpret_cast<const char*>(bytes), size});
  } catch (const troupe::error& refusal) {
    troupe::fuzz::require(*refusal.what() != '\0', "a refusal gives its cause");
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
