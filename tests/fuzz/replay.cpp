// Stands in for libFuzzer where there is none: `troupe-fuzz TARGET FOLDER` runs each file once.

#include "base/files.hpp"
#include "tests/fuzz/targets.hpp"

#include <iostream>

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv);
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size);
// NOLINTEND(readability-identifier-naming)

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): that is a finding.
  LLVMFuzzerInitialize(&argc, &argv);
  troupe::fuzz::require(argc == 2 && !troupe::fs::is_empty(argv[1]),
                        "the second argument is a folder of inputs");
  for (const auto& file : troupe::fs::directory_iterator{argv[1]}) {
    std::cerr << file.path().string() << '\n';
    const auto input = troupe::read_file(file.path());
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  }
}
