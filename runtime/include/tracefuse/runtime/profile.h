#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tracefuse {

/// All runs of one kernel.
struct KernelTiming {
  /// The user's functions whose results it stores, and their place in the source.
  std::string work;
  /// Its name for `perf` and gdb. Empty for a library's routine, and on a GPU.
  std::string symbol;
  std::string device;
  std::int64_t calls = 0;
  double seconds = 0;
  /// The sizes of the buffers that it reads or writes in main memory, each counted once for each call.
  std::int64_t bytes = 0;

  [[nodiscard]] double bytes_per_second() const { return seconds > 0 ? static_cast<double>(bytes) / seconds : 0; }
};

namespace detail {
struct TimingLog;
}

/// Times the kernels of all threads, from its making until `stop` or its end. Meanwhile a GPU is waited for after each.
class Profile {
 public:
  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  void stop();
  /// The longest first.
  [[nodiscard]] std::vector<KernelTiming> timings() const;
  /// The timings as a table.
  [[nodiscard]] std::string str() const;

 private:
  std::unique_ptr<detail::TimingLog> log_;
};

}  // namespace tracefuse
