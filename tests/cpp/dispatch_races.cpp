// Registers back ends while other threads dispatch. It is built with ThreadSanitizer, from the registry's own sources.

#include <atomic>
#include <cstdio>
#include <thread>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/dispatch.h"

using namespace tracefuse;
using namespace tracefuse::detail;

namespace {

constexpr int added_backends = 40;
constexpr int readers = 3;

struct Own {};

Implementation accepting() {
  return {[](OpCall& /*call*/) { return Refusal(); }};
}

// True if a back end took the call, and the owner of a type is one that can be.
bool dispatch_once(Registry& registry, const std::string& op, const std::shared_ptr<DecisionLog>& log) {
  const DispatchContext context = DispatchContext::current().nested({.block = {"late0"}}, log);
  const UsingContext using_context(context);
  const std::vector types{ArrayType::of(typeid(Own))};
  const auto ranked = rank(registry, find_candidates(registry, op, context.preferences), {types}, context.preferences);
  const auto attempt = [&](const Candidate& candidate) {
    OpCall call{op};
    return with_implementation(registry, candidate, op, [&](const Implementation& found) { return found.run(call); });
  };
  Decision decision{op};
  dispatch(ranked, attempt, DispatchContext::current(), decision);

  const Nplike* owner = registry.cached_owner(typeid(Own));
  if (owner == nullptr) owner = registry.owner(typeid(Own));
  return (owner->name() == "first" || owner->name() == "late0") && registry.backend(types).nplike.offers("op");
}

}  // namespace

int main() {
  const std::string own = ArrayType::of(typeid(Own)).name;
  Registry registry;
  std::atomic<int> warnings = 0;
  registry.set_hooks({.warn = [&](const std::string& /*message*/) { ++warnings; }});
  registry.versions().set_python_loader([](const Manifest& /*manifest*/, const std::string& target) {
    if (target == "broken:op") throw ValueError("it is broken");
    return accepting();
  });
  registry.add(std::make_shared<Nplike>(Manifest{.name = "first", .primary_types = {"~" + own}},
                                        Implementations{{"op", accepting()}}));
  const std::string op = registry.define("op", {});

  const auto log = std::make_shared<DecisionLog>();
  std::atomic<bool> is_done = false;
  std::atomic<int> calls = 0;
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  threads.reserve(readers);
  for (int number = 0; number < readers; ++number) {
    threads.emplace_back([&] {
      // Relaxed, so that the counts do not order the threads for the sanitizer.
      for (; !is_done; calls.fetch_add(1, std::memory_order_relaxed)) {
        if (!dispatch_once(registry, op, log)) ++wrong;
      }
    });
  }
  for (int number = 0; number < added_backends; ++number) {
    const std::string name = "late" + std::to_string(number);
    registry.add(std::make_shared<Nplike>(Manifest{.name = name,
                                                   .primary_types = {own},
                                                   .before = {"late" + std::to_string(number - 1)},
                                                   .offers = {{"op", number % 2 == 1 ? "broken:op" : "working:op"}}}));
    registry.implement(registry.define("other", {}), name, accepting());
    // One of these calls began after the registration.
    const int wanted = calls.load(std::memory_order_relaxed) + readers + 1;
    while (calls.load(std::memory_order_relaxed) < wanted) std::this_thread::yield();
  }
  is_done = true;
  for (std::thread& thread : threads) thread.join();

  const bool is_right = wrong == 0 && warnings == added_backends / 2 && std::ssize(log->decisions()) == calls &&
                        registry.owner(typeid(Own))->name() == "late0";
  std::printf("%d calls, %d wrong, %d warnings\n", calls.load(), wrong.load(), warnings.load());
  return is_right ? 0 : 1;
}
