#pragma once

#include <atomic>
#include <memory>
#include <ranges>
#include <tuple>
#include <typeinfo>
#include <vector>

#include "tracefuse/runtime/array.h"
#include "tracefuse/runtime/nplike.h"
#include "tracefuse/runtime/preferences.h"

namespace tracefuse {

/// Later calls of any program may use it. Throws ValueError if its name is taken.
const Nplike& register_nplike(std::shared_ptr<const Nplike> nplike);
inline const Nplike& register_nplike(Manifest manifest, Implementations implementations = {}) {
  return register_nplike(std::make_shared<const Nplike>(std::move(manifest), std::move(implementations)));
}

namespace detail {
const std::atomic<const Nplike*>& cached_nplike(const std::type_info& type);
const Nplike& find_nplike(const std::type_info& type);
Backend common_backend(const std::vector<ArrayType>& types);

template <class T>
void collect_array_types(const T& value, std::vector<ArrayType>& types) {
  if constexpr (std::is_same_v<T, Array>) {
    if (value.type().kind() != Kind::python) types.push_back(ArrayType::plain(value.type().device().kind()));
  } else if constexpr (std::is_same_v<T, Buffer>) {
    types.push_back(ArrayType::plain(value.device.kind()));
  } else if constexpr (requires { requires std::is_class_v<std::ranges::range_value_t<T>>; } && !NumberRange<T>) {
    for (const auto& item : value) collect_array_types(item, types);
  } else if constexpr (requires { std::tuple_size<T>::value; } && !std::ranges::range<T>) {
    std::apply([&](const auto&... items) { (collect_array_types(items, types), ...); }, value);
  } else {
    static const ArrayType type = ArrayType::of(typeid(T));
    types.push_back(type);
  }
}
}  // namespace detail

/// The nplike that owns a raw array's type; the answer is cached. Throws TypeError for anything else.
template <class RawArray>
[[nodiscard]] const Nplike& nplike_of(const RawArray& /*array*/) {
  static const std::atomic<const Nplike*>& cached = detail::cached_nplike(typeid(RawArray));
  const Nplike* known = cached.load(std::memory_order_acquire);
  return known != nullptr ? *known : detail::find_nplike(typeid(RawArray));
}
[[nodiscard]] const Nplike& nplike_of(const Buffer& buffer);

/// What the arrays among the arguments, and in ranges and tuples among them, have in common. A tracer wins over all
/// others, and what is no array is ignored. Throws ValueError if they have nothing in common, or there is no array.
template <class... Arguments>
[[nodiscard]] Backend backend_of(const Arguments&... arguments) {
  std::vector<detail::ArrayType> types;
  (detail::collect_array_types(arguments, types), ...);
  return detail::common_backend(types);
}

/// Applies preferences to this thread's calls while it lives, ahead of those of the scopes around it.
class BackendScope {
 public:
  /// With `trace`, it keeps each decision. Throws ValueError for a name that is no back end's.
  explicit BackendScope(const Preferences& preferences, bool trace = false);

  /// For each call of a custom op, or of an op that a plug-in offers: every candidate and its outcome.
  [[nodiscard]] std::vector<Decision> decisions() const;

 private:
  std::shared_ptr<detail::DecisionLog> log_;
  detail::DispatchContext context_;
  detail::UsingContext using_;
};

}  // namespace tracefuse
