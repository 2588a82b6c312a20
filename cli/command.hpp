#pragma once

#include "base/json.hpp"
#include "base/time.hpp"

#include <functional>
#include <map>
#include <string>
#include <vector>

// Commands are described as data, so that only `parser.cpp` pays for compiling CLI11.
namespace troupe::cli {

enum class takes : std::uint8_t { nothing, text, number, texts };

struct flag {
  /// Without dashes, and separated by commas. The first is the one that code asks for.
  std::string names;
  takes value = takes::text;
  std::string help = {};
  std::string fallback = {};

  /// Where `store_flags` puts it in an object, such as `spec.poolsize`.
  std::string field = {};
  /// The environment variable that stands in for it.
  std::string variable = {};
  /// If set, using the flag is an error, with this as the reason.
  std::string unsupported = {};
  bool required = false;
  bool hidden = false;
  bool is_secret = false; ///< Its values are wiped from the process list once they are read.

  [[nodiscard]] std::string name() const { return names.substr(0, names.find(',')); }
  [[nodiscard]] bool is_shown() const { return !hidden && unsupported.empty(); }
  [[nodiscard]] std::string placeholder() const { return value == takes::number ? "N" : "TEXT"; }
  /// The names with their dashes.
  [[nodiscard]] std::vector<std::string> spellings() const;
  /// The help with the default, and whether the flag is required or repeatable.
  [[nodiscard]] std::string full_help() const;
};

using flags = std::vector<flag>;

[[nodiscard]] flags operator+(flags first, const flags& second);

/// For an update, where a flag that is left out changes nothing.
[[nodiscard]] flags without_defaults(flags all);

/// Fission's flags that we know but cannot honour.
[[nodiscard]] flags unsupported(const std::string& reason, takes value,
                                std::initializer_list<const char*> names);

/// What the user gave for one command.
class arguments {
public:
  arguments(flags known, std::map<std::string, std::vector<std::string>> given,
            std::vector<std::string> operands = {})
      : known_{std::move(known)}, given_{std::move(given)}, operands_{std::move(operands)} {}

  /// The words that belong to no flag.
  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }

  [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }

  // Each falls back to the flag's default.
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;
  [[nodiscard]] std::int64_t number(const std::string& name, std::int64_t min = 0) const;
  [[nodiscard]] duration length_of_time(const std::string& name) const;
  [[nodiscard]] bool is_on(const std::string& name) const;
  /// Refuses anything but `choices`.
  [[nodiscard]] std::string choice(const std::string& name,
                                   const std::vector<std::string>& choices) const;

  /// Splits each value at its first `separator`.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> pairs(const std::string& name,
                                                                       char separator = '=') const;

  /// Writes each flag that has a `field`, and a value or a default, into `object`.
  void store_flags(json::object& object) const;

private:
  flags known_;
  std::map<std::string, std::vector<std::string>> given_;
  std::vector<std::string> operands_;
};

struct command {
  /// Separated by commas. All but the first are aliases.
  std::string names;
  std::string help;
  flags options = {};
  std::function<void(const arguments&)> run = {}; ///< Throws to fail.
  std::vector<command> children = {};
  std::string example = {};
  bool inherits_flags = true; ///< From the commands above it.
  std::string operands = {};  ///< For the usage line, such as `KIND/NAME`. Empty if it takes none.
};

/// Whether `name` is among the `names` of a flag or command.
[[nodiscard]] bool is_one_of(std::string_view names, std::string_view name);

/// A Fission command that Troupe lacks. The help omits it, and calling it fails with `reason`.
[[nodiscard]] command unsupported_command(const std::string& names, const std::string& reason);

/// Runs the command that the words name, and returns the exit status.
int run_command_line(const command& root, int argc, char** argv);

/// Throws `errc::bad_request`.
[[noreturn]] void refuse(const std::string& message);

} // namespace troupe::cli
