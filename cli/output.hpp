#pragma once

#include "cli/command.hpp"
#include "resources/kinds.hpp"

namespace troupe::cli {

struct column {
  std::string heading;
  std::function<std::string(const json::value&)> cell;
};

using columns = std::vector<column>;

/// A column that shows one field, such as `spec.poolsize`, or `absent` if that is missing.
[[nodiscard]] column field_column(std::string heading, std::string field, std::string absent = {});

/// The status of the Ready condition.
[[nodiscard]] column ready_column();

/// Null if the object has no condition of that type.
[[nodiscard]] const json::value& condition_of(const json::value& object, std::string_view type);

[[nodiscard]] flag output_flag();

/// As `--output` asks: a table, a wider one, JSON or YAML. `objects` is a list or one object.
void print_objects(const arguments& args, const json::value& objects, columns layout);

/// Prints JSON or YAML if `--output` asks for one, and says whether it did.
bool print_document(const arguments& args, const json::value& value);

[[nodiscard]] std::vector<std::string> lines_of_table(const json::array& rows,
                                                      const columns& layout);
void print_table(const json::array& rows, const columns& layout);
/// A line for each field that is not empty.
void print_fields(const json::value& object, const columns& fields);

/// Such as `function` or `HTTPTrigger`, as Fission's messages have them.
[[nodiscard]] std::string noun_of(kind what);
/// The texts of a list, between commas.
[[nodiscard]] std::string listed(const json::array& texts);
/// For a table's cell: without control characters, and cut with `...` after that many bytes.
[[nodiscard]] std::string one_line(std::string_view bytes, std::size_t max_bytes);

/// Such as `1 worker` or `2 workers`.
[[nodiscard]] std::string counted(std::int64_t count, const std::string& noun);
/// To three digits, such as `1.25ms` or `12.5s`.
[[nodiscard]] std::string rounded_time(double milliseconds);
[[nodiscard]] column time_column(std::string heading, std::string field);

[[nodiscard]] std::string to_yaml(const json::value& value);

/// Prints a line to standard output.
void say(const std::string& line);

void print_error(std::string_view text);

/// Prints to standard error, and each text only once.
void warn(const std::string& text);
/// Warns of each node whose part is missing from an admin view.
void warn_of_gaps(const json::value& view);
/// Suppresses a later `warn` of this text, which was already shown in other words.
void skip_warning(const std::string& text);
void show_warnings(bool shown);

/// Throws all of `problems` as one error, unless there are none.
void refuse_if_any(const std::vector<std::string>& problems, const std::string& consequence);

} // namespace troupe::cli
