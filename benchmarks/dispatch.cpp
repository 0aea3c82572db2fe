// A cached `nplike_of` beside a bare hash-map lookup, before and after 100 more nplikes are registered.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <unordered_map>
#include <vector>

#include "tracefuse/nplikes.h"

namespace {

constexpr int lookups = 10'000'000;
constexpr int repeats = 15;

// Hides a value from the optimiser, so that each trip of a loop looks it up again.
template <class T>
void launder(T& value) {
  asm volatile("" : "+r"(value) : : "memory");
}

template <class Lookup>
double nanoseconds(Lookup lookup) {
  const auto start = std::chrono::steady_clock::now();
  for (int trip = 0; trip < lookups; ++trip) {
    const tracefuse::Nplike* found = lookup();
    launder(found);
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / lookups;
}

void compare(const char* title) {
  const std::vector<double> array(3);
  // Keyed by address, which is faster than hashing a type's name as std::type_index does.
  const std::unordered_map<const void*, const tracefuse::Nplike*> bare{{&typeid(array), &tracefuse::nplike_of(array)}};
  double ours = 1e9;
  double theirs = 1e9;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    ours = std::min(ours, nanoseconds([&] { return &tracefuse::nplike_of(array); }));
    theirs = std::min(theirs, nanoseconds([&] {
                        const void* key = &typeid(array);
                        launder(key);
                        return bare.at(key);
                      }));
  }
  std::printf("C++, %s: nplike_of %.2f ns, std::unordered_map %.2f ns, ratio %.2f\n", title, ours, theirs,
              ours / theirs);
}

}  // namespace

int main() {
  compare("built-in nplikes");
  for (int number = 0; number < 100; ++number) {
    const std::string name = "other" + std::to_string(number);
    tracefuse::register_nplike({.name = name, .primary_types = {"c++:" + name + "::Array"}});
  }
  compare("100 more nplikes");
}
