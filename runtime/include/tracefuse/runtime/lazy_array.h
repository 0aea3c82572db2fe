#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/backend_array.h"
#include "tracefuse/runtime/keys.h"
#include "tracefuse/runtime/selection.h"

namespace tracefuse {

/// One item of a lazy array's subscript. An `Array` holds positions, or is a mask.
using LazyKey = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Array>;

/// How the arrays in a subscript combine.
enum class Indexing : std::uint8_t {
  /// By NumPy's rules.
  numpy,
  /// Each along its own axis.
  outer,
  /// As NumPy's, but their axes always come first.
  vectorized,
};

namespace detail {
struct LazyAccess;
}  // namespace detail

/// An array that is read only when, and only as far as, it is needed. Immutable and cheap to copy.
class LazyArray {
 public:
  explicit LazyArray(Source source);

  [[nodiscard]] const Type& type() const { return type_; }
  [[nodiscard]] std::vector<std::int64_t> shape() const;

  /// Reads nothing. An array of Awkward's kind takes only a range of rows.
  [[nodiscard]] LazyArray index(std::span<const LazyKey> keys, Indexing indexing = Indexing::numpy) const;
  LazyArray operator[](const LazyKey& key) const { return index({&key, 1}); }
  LazyArray operator[](std::initializer_list<LazyKey> keys) const { return index(keys); }
  /// With no axes, reverses them.
  [[nodiscard]] LazyArray transpose(const std::optional<std::vector<int>>& axes = {}) const;

  /// Keeps what its first use reads, all at once. What is indexed from it after that is served from memory.
  [[nodiscard]] LazyArray cached() const;
  /// Reads to another device.
  [[nodiscard]] LazyArray on(Device device) const;
  /// Programs read it in chunks of up to about this many bytes. At first, 16 MiB.
  [[nodiscard]] LazyArray in_chunks_of(std::int64_t bytes) const;

 private:
  friend struct detail::LazyAccess;
  friend Array get_duck_array(const LazyArray& array);
  struct Cache;

  /// The array to derive another from.
  [[nodiscard]] LazyArray derived() const;
  void settle_type();

  Source source_;
  detail::Selection selection_;
  Device device_;
  std::int64_t chunk_bytes_ = std::int64_t{16} << 20U;
  std::vector<Graph> wrappers_;
  Array (*evaluate_)(const LazyArray&) = nullptr;
  std::shared_ptr<Cache> cache_;
  Type type_;
};

/// Reads it, and peels every wrapper. The result is on the array's device.
[[nodiscard]] Array get_duck_array(const LazyArray& array);

namespace detail {
/// What programs need of a lazy array. All but `wrapped` see what is stored, beneath the wrappers.
struct LazyAccess {
  /// `wrapper` maps `n` items to `n` items, each on its own. Only the compiler can run it, which `evaluate` does.
  static LazyArray wrapped(const LazyArray& array, const Graph& wrapper, Array (*evaluate)(const LazyArray&));
  static const std::vector<Graph>& wrappers(const LazyArray& array) { return array.wrappers_; }
  static bool is_cached(const LazyArray& array) { return array.cache_ != nullptr; }
  static std::int64_t chunk_bytes(const LazyArray& array) { return array.chunk_bytes_; }
  static ReadPolicy policy(const LazyArray& array) { return array.source_->policy(); }

  static Type stored_type(const LazyArray& array);
  /// `box` has a range for each axis, or for the rows alone.
  static Array read(const LazyArray& array, std::span<const Range> box, const std::vector<bool>& parts);
  static double bytes(const LazyArray& array, std::span<const Range> box, const std::vector<bool>& parts);
  /// Its axes, from the one whose neighbours lie farthest apart.
  static std::vector<std::size_t> axes_by_distance(const LazyArray& array);
  /// After how many positions of `range` along `axis` each stored piece ends.
  static std::vector<std::int64_t> piece_ends(const LazyArray& array, std::size_t axis, const Range& range);
};
}  // namespace detail

}  // namespace tracefuse
