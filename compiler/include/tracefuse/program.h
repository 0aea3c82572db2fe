#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/lazy_array.h"
#include "tracefuse/runtime/region.h"

namespace tracefuse {

struct CompileOptions {
  /// Pins every node to this nplike, or with "cuda:1" to one GPU. With none, the registry chooses for each node.
  std::optional<std::string> backend{};
  /// Allows fused multiply-add, and division by way of a reciprocal.
  bool fast_math = false;
  /// Off, a copy between devices that the function does not ask for by `to_device` or `to_host` is an error.
  bool allow_transfers = true;
};

/// An array in memory, or one that a call reads what it needs of.
using Argument = std::variant<Array, LazyArray>;

class Profile;
class Program;

namespace detail {
class LazyCalls;
struct Outline;
class PreparedCall;
class ProgramState;
class Stream;

/// It holds for arguments of the same types, shapes and strides, under the same registry and dispatch context.
struct Prepared {
  std::shared_ptr<const PreparedCall> call;
  /// Takes the arguments' addresses. Empty where no guard depends on their values.
  std::function<bool(std::span<void* const>)> guards_hold;
  std::function<std::string()> explain;
};

/// For arguments that a call has just taken. Nothing unless it is small, dense and on the CPU alone.
std::optional<Prepared> prepare(const Program& program, std::span<const Array> arguments);
/// Adds the code that ran last.
void add_program(Outline& outline, const Program& program, const std::string& heading = {});
}  // namespace detail

/// A compiled graph. It serves every length, and any number of threads may call it at once.
class Program {
 public:
  /// As `compile`, but generates code only when it is first needed.
  explicit Program(const Graph& graph, const CompileOptions& options = {}, const detail::Tuning& tuning = {});

  /// Gives an array for each output. Arguments are viewed where they are.
  [[nodiscard]] std::vector<Array> run(std::span<const Array> arguments) const;
  /// As `run`, but empty where a guard is false.
  [[nodiscard]] std::optional<std::vector<Array>> try_run(std::span<const Array> arguments) const;
  /// As `run`, where arguments may be lazy. What can be computed a chunk at a time is.
  [[nodiscard]] std::vector<Array> stream(std::span<const Argument> arguments) const;

  /// Calls a program that has one output.
  template <class... Arguments>
  [[nodiscard]] Array operator()(Arguments&&... arguments) const {
    if constexpr ((std::is_same_v<std::remove_cvref_t<Arguments>, LazyArray> || ...)) {
      return only_output(stream(std::vector<Argument>{to_argument(std::forward<Arguments>(arguments))...}));
    } else {
      return only_output(run(std::vector<Array>{Array(std::forward<Arguments>(arguments))...}));
    }
  }

  [[nodiscard]] const Graph& graph() const;
  /// The text of a stage: "graph", "passes", "placed", "loops", "llvm", "asm", "cuda" or "ptx". The later ones show
  /// the code last run.
  [[nodiscard]] std::string dump(std::string_view stage) const;
  /// Where each node runs and why, how nodes were fused, and how lazy arguments were read.
  [[nodiscard]] std::string explain() const;
  /// Writes the same as one HTML page, with the graph and each node's code, and its time if there is a `profile`.
  void report(const std::filesystem::path& path, const Profile* profile = nullptr) const;

 private:
  friend Program compile(const Graph& graph, const CompileOptions& options, const detail::Tuning& tuning);
  friend class detail::Stream;
  friend void detail::add_program(detail::Outline& outline, const Program& program, const std::string& heading);
  friend std::optional<detail::Prepared> detail::prepare(const Program& program, std::span<const Array> arguments);
  static Array only_output(std::vector<Array> outputs);

  template <class T>
  static Argument to_argument(T&& argument) {
    if constexpr (std::is_same_v<std::remove_cvref_t<T>, LazyArray>) return argument;
    else return Array(std::forward<T>(argument));
  }

  std::shared_ptr<detail::ProgramState> state_;
  std::shared_ptr<detail::LazyCalls> lazy_calls_;
};

[[nodiscard]] Program compile(const Graph& graph, const CompileOptions& options = {},
                              const detail::Tuning& tuning = {});

}  // namespace tracefuse
