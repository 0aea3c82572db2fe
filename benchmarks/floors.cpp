// The least that a memory-bound workload could take: one pass of all cores over its bytes. floors.py loads it.

#include <oneapi/tbb/parallel_for.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace {

#ifdef __AVX512F__
using Vector = __m512i;
void store_past_caches(Vector* to, Vector value) { _mm512_stream_si512(to, value); }
#elif defined(__AVX2__)
using Vector = __m256i;
void store_past_caches(Vector* to, Vector value) { _mm256_stream_si256(to, value); }
#else
using Vector = std::int64_t __attribute__((vector_size(16)));
void store_past_caches(Vector* to, Vector value) { *to = value; }
#endif

enum class Way : std::uint8_t { read, store, stream, copy };

std::atomic<std::int64_t> checksum;

template <std::size_t Inputs, Way How>
void pass(const char* const* inputs, char* output, const tbb::blocked_range<std::size_t>& vectors) {
  Vector total{};
  for (std::size_t i = vectors.begin(); i < vectors.end(); ++i) {
    Vector mixed{};
    for (const char* input : std::span(inputs, Inputs)) {
      Vector loaded{};
      std::memcpy(&loaded, input + (i * sizeof loaded), sizeof loaded);
      mixed ^= loaded;
    }
    if constexpr (How == Way::read) total ^= mixed;
    if constexpr (How == Way::store) reinterpret_cast<Vector*>(output)[i] = mixed;
    if constexpr (How == Way::stream) store_past_caches(reinterpret_cast<Vector*>(output) + i, mixed);
  }
  for (std::size_t lane = 0; lane < sizeof total / sizeof total[0]; ++lane) checksum ^= total[lane];
}

template <std::size_t Inputs>
void pass(const char* const* inputs, char* output, Way way, const tbb::blocked_range<std::size_t>& vectors) {
  const std::size_t start = vectors.begin() * sizeof(Vector);
  switch (way) {
    case Way::read: pass<Inputs, Way::read>(inputs, output, vectors); break;
    case Way::store: pass<Inputs, Way::store>(inputs, output, vectors); break;
    case Way::stream: pass<Inputs, Way::stream>(inputs, output, vectors); break;
    case Way::copy: std::memcpy(output + start, inputs[0] + start, vectors.size() * sizeof(Vector)); break;
  }
}

}  // namespace

/// Reads `bytes` of each of one to three inputs. Unless the way is `read`, writes as many to an aligned output.
extern "C" void pass_over_memory(const char* const* inputs, int count, char* output, std::size_t bytes, int way) {
  const auto part = [&](const tbb::blocked_range<std::size_t>& vectors) {
    if (count == 1) pass<1>(inputs, output, static_cast<Way>(way), vectors);
    else if (count == 2) pass<2>(inputs, output, static_cast<Way>(way), vectors);
    else pass<3>(inputs, output, static_cast<Way>(way), vectors);
  };
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, bytes / sizeof(Vector)), part, tbb::static_partitioner());
}
