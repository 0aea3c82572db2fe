#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

// A daemon thread that wants the lock of a Python that is shutting down is ended by unwinding its stack, which aborts
// the process in the first destructor. With these it sleeps until the process ends, as it does from Python 3.14 on.
namespace tracefuse::python {

inline bool is_main_thread() { return gettid() == getpid(); }

[[noreturn]] inline void sleep_until_exit() {
  while (true) pause();
}

template <class Take>
auto take_lock(const Take& take) noexcept {
  try {
    return take();
  } catch (...) {
    sleep_until_exit();
  }
}

/// For a function written in Python, which may give up the lock and want it again at any time.
template <class... Arguments>
nanobind::object call_python(nanobind::handle function, const Arguments&... arguments) {
  const nanobind::tuple packed = nanobind::make_tuple(arguments...);
  PyObject* result = take_lock([&] { return PyObject_Call(function.ptr(), packed.ptr(), nullptr); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

/// Lets other threads run Python while it lives.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    take_lock([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Lets any thread run Python while it lives.
class Locked {
 public:
  Locked() {
    if (Py_IsInitialized() == 0 && !is_main_thread()) sleep_until_exit();
    state_ = take_lock(PyGILState_Ensure);
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

}  // namespace tracefuse::python
