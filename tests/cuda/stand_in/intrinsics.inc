// What NVRTC gives every kernel, for a host compiler. It includes nothing, to compile quickly.
#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define UNCHECKED __attribute__((no_sanitize_address, visibility("hidden")))

extern "C" {
unsigned stand_in_thread();
unsigned stand_in_block();
void stand_in_barrier();
unsigned long long stand_in_shuffle(unsigned long long value, int lane);
void stand_in_check(const void* address, unsigned long bytes);
float stand_in_from_f16(unsigned short x);
unsigned short stand_in_to_f16(float x);

// The compiler's address sanitizer calls these before each access.
#define CHECK_ACCESSES(bytes)                                                                   \
  UNCHECKED void __asan_load##bytes##_noabort(void* place) { stand_in_check(place, bytes); }    \
  UNCHECKED void __asan_store##bytes##_noabort(void* place) { stand_in_check(place, bytes); }
CHECK_ACCESSES(1) CHECK_ACCESSES(2) CHECK_ACCESSES(4) CHECK_ACCESSES(8) CHECK_ACCESSES(16)
UNCHECKED void __asan_loadN_noabort(void* place, long bytes) { stand_in_check(place, bytes); }
UNCHECKED void __asan_storeN_noabort(void* place, long bytes) { stand_in_check(place, bytes); }

#define UNARY(name) double name(double); float name##f(float);
#define BINARY(name) double name(double, double); float name##f(float, float);
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(trunc) UNARY(sqrt) UNARY(exp) UNARY(log)
UNARY(tanh) UNARY(erf) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(expm1) UNARY(log1p) UNARY(exp2)
UNARY(log2) UNARY(log10) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(asinh)
UNARY(acosh) UNARY(atanh) UNARY(lgamma) BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(pow)
}

struct Coordinate { unsigned x; };
#define threadIdx (Coordinate{stand_in_thread()})
#define blockIdx (Coordinate{stand_in_block()})
#define __syncthreads stand_in_barrier
#define memcpy __builtin_memcpy
#define from_f16 stand_in_from_f16
#define to_f16 stand_in_to_f16

template <class T> T __shfl_sync(unsigned, T x, int lane) { return stand_in_shuffle(x, lane); }
template <class T> T atomicAdd(T* place, T x) { T old = *place; *place = old + x; return old; }
template <class T> T atomicMax(T* place, T x) { T old = *place; *place = x > old ? x : old; return old; }
template <class T> T atomicCAS(T* place, T expected, T x) {
  T old = *place;
  if (old == expected) *place = x;
  return old;
}

// Calls a kernel with the arguments that `cuLaunchKernel` was given.
template <class Function> struct StandInEntry;
template <class... Types> struct StandInEntry<void(Types...)> {
  static constexpr unsigned long kSizes[] = {sizeof(Types)..., 0};
  struct Call {
    UNCHECKED Call(void (*kernel)(Types...), Types... values) { kernel(values...); }
  };
  UNCHECKED static void run(void (*kernel)(Types...), void* const* next) { Call{kernel, *(Types*)*next++...}; }
};
