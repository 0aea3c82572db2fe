#include <CLI/CLI.hpp>
#include <filesystem>

#include "commands.h"
#include "terminal.h"
#include "tracefuse/ir/suggest.h"

namespace tracefuse::cli {
namespace {

constexpr int failure = 1;
constexpr int misuse = 2;

constexpr const char* examples = R"(Examples:
  tracefuse trace 'sum(x * x, axis=1)' --arg 'x: n * var * float32'
  tracefuse dump 'a + 2 * b' --arg 'a: n * float32' --arg 'b: n * float32' --stage asm
  tracefuse run 'a + 2 * b' a=a.npy b=b.npy -o out.npy
  tracefuse run 'good = e.jets[e.jets.pt > cut]; num(good)' e=events.jsonl cut=30
  tracefuse explain program.ir --html report.html)";

constexpr const char* about_programs =
    R"(An expression has NumPy's syntax and Awkward's functions; `tracefuse functions` lists them.
`;` ends a step such as `d = a - b`, and commas part several results. Put `--` before one that starts with `-`.
Data is NAME=FILE (.npy, .npz, JSON or JSON Lines; - for standard input) or NAME=VALUE (cut=30, 'x=[1, 2]').
The members of an archive or a JSON object are NAME.member, or with no NAME= have their own names.)";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tracefuse " TRACEFUSE_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(28);

    with_program(add("trace", "Print the types and the IR; needs no data", trace_command));

    CLI::App& dump =
        with_backend(with_program(add("dump", "Print a stage of compilation; needs no data and no GPU", dump_command)));
    dump.add_option(
            "--stage", options_.stage,
            "graph, passes (the IR after each that changed it), placed (the default), loops, llvm, asm, cuda or ptx")
        ->type_name("STAGE");

    CLI::App& run = with_backend(
        with_program(add("run", "Compute the results, and print them in short or save them", run_command)));
    run.add_option("-o,--output", options_.outputs,
                   "Save to .npy, .json or .jsonl, once for each result, or all in one .npz or .json")
        ->type_name("FILE")
        ->allow_extra_args(false);

    CLI::App& explain = with_backend(
        with_program(add("explain", "Say where each node runs and why, and what was fused", explain_command)));
    explain.add_option("--html", options_.html, "Write a report with the graph and each node's code")
        ->type_name("FILE");
    explain.add_flag("--dot", options_.dot, "Print the graph for Graphviz")->excludes("--json");
    explain.add_flag("--profile", options_.profile, "Run it on the data, and add each kernel's time");

    add("backends", "List the back ends, and why any is not available", backends_command);
    add("cache", "Describe the disk cache of compiled kernels", cache_command)
        .add_flag("--clear", options_.clear, "Empty it first");
    add("functions", "List the functions that an expression can call", functions_command);
    app_.footer(examples);
  }

  int run(int count, char** words) {
    try {
      if (count > 1 && words[1][0] != '-' && std::ranges::count(names_, words[1]) == 0)
        throw CLI::ValidationError("there is no command '" + std::string(words[1]) + "'" +
                                   detail::suggestion(words[1], names_));
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      print_error(error.what());
      const auto is_negated = [](std::string_view word) { return word.starts_with('-') && !word.starts_with("--"); };
      if (std::ranges::any_of(app_.remaining(true), is_negated))
        note("An expression that starts with a minus needs parentheses: '(-x)'");
      note("Run 'tracefuse " + (app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ") +
           "--help' for how to use it");
      return misuse;
    }
    if (command_ == nullptr) {
      note(app_.help());
      return misuse;
    }
    command_(options_);
    show_status({});
    return 0;
  }

 private:
  using Command = void (*)(const Options&);

  CLI::App& add(const std::string& name, const std::string& description, Command command) {
    names_.push_back(name);
    CLI::App& added = *app_.add_subcommand(name, description)->callback([this, command] { command_ = command; });
    added.add_flag("--json", options_.json, "Print JSON, for scripts");
    return added;
  }

  CLI::App& with_program(CLI::App& command) {
    command
        .add_option("program", options_.program,
                    "An expression, or a file that holds one or IR text; - for standard input")
        ->required()
        ->type_name("");
    command.add_option("data", options_.bindings, "NAME=FILE, NAME=VALUE, or a file with named members")->type_name("");
    command
        .add_option("--arg", options_.declarations,
                    "An argument's type, as in 'x: n * var * float32'. JSON is read as that type")
        ->type_name("'NAME: TYPE'")
        ->allow_extra_args(false);
    return *command.footer(about_programs);
  }

  CLI::App& with_backend(CLI::App& command) {
    command.add_option("--backend", options_.backend, "Run every node on cpu, cuda, cuda:N or reference")
        ->type_name("NAME");
    command.add_flag("--fast-math", options_.fast_math,
                     "Allow fused multiply-add, and division by way of a reciprocal");
    return command;
  }

  CLI::App app_{"Traces, compiles, runs and explains array expressions, dense or ragged.", "tracefuse"};
  Options options_;
  std::vector<std::string> names_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace tracefuse::cli

int main(int count, char** words) {
  using namespace tracefuse::cli;
  try {
    return CommandLine().run(count, words);
  } catch (const std::filesystem::filesystem_error& error) {
    print_error(error.path1().string() + ": " + error.code().message());
  } catch (const std::bad_alloc&) {
    print_error("there is not enough memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return failure;
}
