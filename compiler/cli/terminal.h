#pragma once

#include <string>
#include <string_view>

// Data goes to standard output, and messages to standard error. Only a terminal gets colours and progress.
namespace tracefuse::cli {

/// Throws if it cannot be written, as on a full disk.
void print(std::string_view data);
/// With the comments of IR text or generated code dimmed.
void print_code(std::string_view code);
void note(std::string_view message);
void print_error(std::string_view message);
/// Replaces the last such line. An empty one erases it.
void show_status(std::string_view activity);

}  // namespace tracefuse::cli
