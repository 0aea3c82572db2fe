#pragma once

#include <string>
#include <vector>

namespace tracefuse::detail::cuda {

/// NVIDIA's run-time compiler, loaded on first use. It needs no driver and no GPU.
class Nvrtc {
 public:
  /// Throws DeviceError, which says how to get it.
  static const Nvrtc& get();

  [[nodiscard]] const std::string& version() const { return version_; }
  /// The option that targets a compute capability such as 90: machine code if NVRTC knows that GPU, and otherwise
  /// PTX for the newest one before it, which the driver can finish.
  [[nodiscard]] std::string target(int capability, bool wants_ptx) const;
  /// A cubin, or PTX where the target is virtual. Throws DeviceError with NVRTC's log.
  [[nodiscard]] std::string compile(const std::string& source, std::vector<std::string> options) const;

 private:
  Nvrtc();
  template <class... Parameters>
  int call(const char* name, Parameters... arguments) const;
  /// Throws unless it succeeds.
  template <class... Parameters>
  void require(const char* name, Parameters... arguments) const;
  [[nodiscard]] std::string fetch(void* program, const std::string& what) const;

  void* library_;
  std::string version_;
  std::vector<std::string> own_options_;
  std::vector<int> capabilities_;
};

}  // namespace tracefuse::detail::cuda
