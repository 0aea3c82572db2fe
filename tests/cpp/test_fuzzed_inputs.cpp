// The smallest inputs with which a fuzzer has found a fault, and one valid input for each fuzzer.

#include "../fuzz/targets.h"
#include "catch.h"
#include "tracefuse/runtime/npy.h"

using namespace tracefuse;
using fuzzing::try_input;

namespace {

std::string ir(const std::string& body) { return "tracefuse ir 1\n" + body + "\nend"; }

}  // namespace

TEST_CASE("inputs that once caused undefined behaviour") {
  CHECK(!try_input("ir", ir("%0: n * int8 = input\n%1: (n - n // 2 * 2) * int8 = slice(%0) starts=[n] steps=[0]\n"
                            "input x: n * int8 = [%0]")));
  CHECK(!try_input("expressions", "x + " + std::string(99, '\x80')));
  CHECK(!try_input("ir", ir("%0: bool = constant [true]\n%1: bool = branch(%0, %0, %0)\noutput y: bool = [%1]")));
  CHECK(!try_input("ir", ir("%0: n * int8 = input\n%1: 0 * n * int8 = constant []\ninput x: n * int8 = [%0]\n"
                            "output y: 0 * n * int8 = [%1]")));
  CHECK(try_input("expressions", "m[:, :0] @ m[:0]"));
  CHECK(try_input("ir", ir("%0: n * int8 = input\n%1: 1 * int8 = slice(%0) starts=[-9223372036854775807] steps=[1]\n"
                           "input x: n * int8 = [%0]\noutput y: 1 * int8 = [%1]")));
  CHECK(try_input("ir", ir("%0: n * 2 * int8 = input\n%1: n * lists[-n] = regular size=[-1]\n"
                           "%2: (-n) * index[n] = parents(%1)\n%3: (-n) * 2 * int8 = gather(%0, %2)\n"
                           "input x: n * 2 * int8 = [%0]\noutput y: (-n) * 2 * int8 = [%3]")));
}

TEST_CASE("each fuzzer takes what is valid, and refuses what is not") {
  const std::string npy = detail::npy_header_for(DType::int8, {2}) + "ab";
  const std::vector<std::pair<const char*, std::string>> valid{
      {"types", "n * var * {a: ?int8}"},
      {"ir",
       ir("%0: n * int8 = input\n%1: n * int8 = negative(%0)\ninput x: n * int8 = [%0]\noutput y: n * int8 = [%1]")},
      {"expressions", "sum(a[a > 1], axis=1)"},
      {"npy", npy},
      {"json", "[[1, 2], []]"}};
  for (const auto& [target, input] : valid) {
    INFO(target);
    CHECK(try_input(target, input));
    CHECK(!try_input(target, input.substr(0, input.size() - 1)));
  }
  CHECK(!try_input("npz", npy));
  CHECK(try_input("layouts", "\1\2\3"));
  CHECK(!try_input("layouts", "\1\2\3\xff"));
}
