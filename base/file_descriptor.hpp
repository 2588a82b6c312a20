#pragma once

#include <unistd.h>

#include <utility>

namespace troupe {

class file_descriptor {
public:
  file_descriptor() = default;
  explicit file_descriptor(int number) : number_{number} {}
  file_descriptor(file_descriptor&& other) noexcept : number_{other.release()} {}

  file_descriptor& operator=(file_descriptor&& other) noexcept {
    const file_descriptor previous{std::exchange(number_, other.release())};
    return *this;
  }

  ~file_descriptor() {
    if (number_ >= 0)
      ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

private:
  int number_ = -1;
};

} // namespace troupe
