#pragma once

#include <string>
#include <vector>

namespace tracefuse::cli {

/// What the command line says. Each command reads its own.
struct Options {
  /// An expression, or a file that holds one or IR text.
  std::string program;
  std::vector<std::string> bindings;
  std::vector<std::string> declarations;
  std::string backend;
  bool fast_math = false;
  bool json = false;
  std::string stage = "placed";
  std::vector<std::string> outputs;
  std::string html;
  bool dot = false;
  bool profile = false;
  bool clear = false;
};

void trace_command(const Options& options);
void dump_command(const Options& options);
void run_command(const Options& options);
void explain_command(const Options& options);

void backends_command(const Options& options);
void cache_command(const Options& options);
void functions_command(const Options& options);

}  // namespace tracefuse::cli
