// Each key is joined with its position into one wide integer, which makes Highway's vector quicksort stable.

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "routines.h"
#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail {
namespace {

constexpr std::int64_t items_per_task = 1 << 14;

/// As an unsigned integer in the same order.
template <class Key>
std::uint64_t key_at(const Buffer& keys, std::int64_t position) {
  Key key = 0;
  std::memcpy(&key, static_cast<const char*>(keys.data) + (position * keys.strides[0]), sizeof key);
  return static_cast<std::uint64_t>(key) - static_cast<std::uint64_t>(std::numeric_limits<Key>::min());
}

template <class Key>
void sort_range(const Buffer& keys, std::int64_t length, std::int64_t begin, std::int64_t end, std::int64_t* order) {
  const hwy::Sorter sorter;
  constexpr std::uint64_t low_half = std::numeric_limits<std::uint32_t>::max();
  const bool fits_a_word = sizeof(Key) <= 4 && std::cmp_less_equal(length, low_half);
  const Buffer room = Buffer::allocate(DType::uint64, {fits_a_word ? 0 : length, 2});
  for (std::int64_t first = begin; first < end; first += length) {
    if (fits_a_word) {
      auto* const pairs = reinterpret_cast<std::uint64_t*>(order + first);
      for (std::int64_t i = 0; i < length; ++i) pairs[i] = (key_at<Key>(keys, first + i) << 32U) + i;
      sorter(pairs, length, hwy::SortAscending());
      for (std::int64_t i = 0; i < length; ++i) pairs[i] = (pairs[i] & low_half) + first;
    } else {
      auto* const pairs = static_cast<hwy::uint128_t*>(room.data);
      for (std::int64_t i = 0; i < length; ++i)
        pairs[i] = {.lo = static_cast<std::uint64_t>(first + i), .hi = key_at<Key>(keys, first + i)};
      sorter(pairs, length, hwy::SortAscending());
      for (std::int64_t i = 0; i < length; ++i) order[first + i] = static_cast<std::int64_t>(pairs[i].lo);
    }
  }
}

}  // namespace

void sort_rows(const Buffer& keys, std::int64_t length, const Buffer& order) {
  const std::int64_t count = order.count();
  if (count == 0) return;
  const std::int64_t step = std::max<std::int64_t>(items_per_task / length, 1) * length;
  const auto sort = keys.dtype == DType::int32 ? sort_range<std::int32_t> : sort_range<std::int64_t>;
  run_tasks((count + step - 1) / step, [&](std::int64_t task) {
    sort(keys, length, task * step, std::min(count, (task + 1) * step), static_cast<std::int64_t*>(order.data));
  });
}

}  // namespace tracefuse::detail
