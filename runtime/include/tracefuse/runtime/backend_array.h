#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "tracefuse/runtime/array.h"

namespace tracefuse {

/// The keys that a source reads by. Each level includes those before it.
enum class IndexingSupport : std::uint8_t {
  /// Ranges.
  basic,
  /// Positions along one axis.
  outer_1vector,
  /// Positions along any axes, each on its own.
  outer,
  /// Points.
  vectorized,
};

/// How a source is best streamed.
struct ReadPolicy {
  /// Which reads of one stream may run at the same time. The others come one at a time, in order.
  enum class Overlap : std::uint8_t { none, of_whole_pieces, all };

  Overlap overlap = Overlap::none;
  /// Whether a read costs so little that the host gains from chunks that fit its caches.
  bool is_cheap = false;
};

/// `count` positions from `start` on.
struct Range {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t last() const { return start + ((count - 1) * step); }
  friend bool operator==(const Range&, const Range&) = default;
};

using AxisKey = std::variant<Range, std::vector<std::int64_t>>;

/// One read, within bounds and never of a dense array with no items.
struct ReadRequest {
  /// For each axis of a dense source: a range with a positive step, or positions that ascend. For a source of
  /// Awkward's kind: one range of rows, with a step of 1.
  std::vector<AxisKey> axes;
  /// Whether the positions are the coordinates of points, in any order. The result then has an axis of points, and
  /// after it one for each range.
  bool is_vectorized = false;
  /// For each buffer of the type (see `Array`), whether it is wanted. The others may be `Buffer()`.
  std::vector<bool> parts{};
  /// Where the data is wanted. What a source gives elsewhere is copied there, but never to the host unasked.
  Device device{};
};

/// A source of array data, such as a file. It is read on any thread.
class BackendArray {
 public:
  BackendArray() = default;
  BackendArray(const BackendArray&) = delete;
  BackendArray& operator=(const BackendArray&) = delete;
  virtual ~BackendArray() = default;

  /// With numbers for its sizes, and the device that reads give data on, if that is known.
  [[nodiscard]] virtual const Type& type() const = 0;
  [[nodiscard]] virtual IndexingSupport support() const { return IndexingSupport::basic; }
  [[nodiscard]] virtual Array read(const ReadRequest& request) const = 0;

  /// Where its stored pieces end along an axis, in ascending order. Reads are cut there. Empty if it has none.
  [[nodiscard]] virtual std::vector<std::int64_t> piece_ends(std::size_t /*axis*/) const { return {}; }
  [[nodiscard]] virtual ReadPolicy policy() const { return {}; }
  /// Whether the first axis is the one that varies fastest.
  [[nodiscard]] virtual bool is_column_major() const { return false; }
  /// For Awkward's kind: about how many bytes these buffers take for each row.
  [[nodiscard]] virtual double bytes_per_row(const std::vector<bool>& parts) const;
};

using Source = std::shared_ptr<const BackendArray>;

/// An array in memory as a source.
[[nodiscard]] Source as_source(Array array);
/// One after another along the first axis. Throws TypeError unless their types agree in all else.
[[nodiscard]] Source concatenate_sources(std::vector<Source> sources);

}  // namespace tracefuse
