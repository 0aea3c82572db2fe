#include "nvrtc.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/cuda_libraries.h"

namespace tracefuse::detail::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view virtual_target = "--gpu-architecture=compute_";

void* open_library() {
  if (void* library = open_cuda_library("nvrtc", "cuda_nvrtc")) return library;
  throw DeviceError(
      "cuda needs NVRTC (libnvrtc.so.13 or libnvrtc.so.12), which was not found. Install it with "
      "`pip install \"tracefuse[cuda]\"`, or install the CUDA toolkit and set CUDA_HOME");
}

}  // namespace

template <class... Parameters>
int Nvrtc::call(const char* name, Parameters... arguments) const {
  void* function = dlsym(library_, name);
  if (function == nullptr) throw DeviceError(fmt::format("NVRTC lacks {}; install version 12 or later", name));
  return reinterpret_cast<int (*)(Parameters...)>(function)(arguments...);
}

template <class... Parameters>
void Nvrtc::require(const char* name, Parameters... arguments) const {
  if (const int result = call(name, arguments...); result != 0)
    throw DeviceError(fmt::format("NVRTC failed in {} with error {}", name, result));
}

Nvrtc::Nvrtc() : library_(open_library()) {
  int major = 0;
  int minor = 0;
  require("nvrtcVersion", &major, &minor);
  version_ = fmt::format("{}.{}", major, minor);
  // The first leaves out built-in headers that we do not use. NVRTC's own cache would open the driver.
  if (std::pair(major, minor) >= std::pair(12, 4)) own_options_.emplace_back("--minimal");
  if (std::pair(major, minor) >= std::pair(12, 9)) own_options_.emplace_back("--no-cache");
  // NVRTC opens this by its bare name, which finds the one beside it only if that is loaded already.
  if (Dl_info self{}; dladdr(dlsym(library_, "nvrtcVersion"), &self) != 0)
    dlopen(fs::path(self.dli_fname).replace_filename("libnvrtc-builtins.so." + version_).c_str(),
           RTLD_NOW | RTLD_LOCAL);
  int count = 0;
  require("nvrtcGetNumSupportedArchs", &count);
  capabilities_.resize(count);
  require("nvrtcGetSupportedArchs", capabilities_.data());
}

const Nvrtc& Nvrtc::get() {
  static const Nvrtc* const instance = new Nvrtc;
  return *instance;
}

std::string Nvrtc::target(int capability, bool wants_ptx) const {
  // Before Volta, the threads of a warp cannot wait for each other.
  constexpr int oldest_usable = 70;
  const auto newer = std::ranges::upper_bound(capabilities_, capability);
  if (newer == capabilities_.begin() || capability < oldest_usable) {
    throw DeviceError(fmt::format("this GPU is too old: it is sm_{}, and with NVRTC {} the oldest that works is sm_{}",
                                  capability, version_, std::max(oldest_usable, capabilities_.at(0))));
  }
  const int known = *std::prev(newer);
  return fmt::format("{}{}", known == capability && !wants_ptx ? "--gpu-architecture=sm_" : virtual_target, known);
}

std::string Nvrtc::fetch(void* program, const std::string& what) const {
  std::size_t size = 0;
  require(("nvrtcGet" + what + "Size").c_str(), program, &size);
  std::string bytes(size, '\0');
  require(("nvrtcGet" + what).c_str(), program, bytes.data());
  if (what != "CUBIN" && !bytes.empty()) bytes.pop_back();  // the end of a C string
  return bytes;
}

std::string Nvrtc::compile(const std::string& source, std::vector<std::string> options) const {
  options.insert(options.end(), own_options_.begin(), own_options_.end());
  std::vector<const char*> texts(options.size());
  std::ranges::transform(options, texts.begin(), &std::string::c_str);

  void* created = nullptr;
  require("nvrtcCreateProgram", &created, source.c_str(), "tracefuse.cu", 0, nullptr, nullptr);
  const std::shared_ptr<void> program(created, [this](void* each) { call("nvrtcDestroyProgram", &each); });
  const int result = call("nvrtcCompileProgram", created, static_cast<int>(texts.size()), texts.data());
  if (result != 0) {
    throw DeviceError(fmt::format("NVRTC {} could not compile a kernel (error {}) with {}. Its log:\n{}", version_,
                                  result, fmt::join(options, " "), fetch(created, "ProgramLog")));
  }
  const bool is_virtual =
      std::ranges::any_of(options, [](const auto& each) { return each.starts_with(virtual_target); });
  return fetch(created, is_virtual ? "PTX" : "CUBIN");
}

}  // namespace tracefuse::detail::cuda
