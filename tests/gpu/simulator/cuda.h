// What CUDA C has without a header, for g++. Including the standard headers would be slow.

#define __global__
#define __device__
#define __host__
#define __constant__ const
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...)
#define SIMULATOR_PUBLIC extern "C" __attribute__((visibility("default")))

typedef unsigned long size_t;
struct uint3 { unsigned x, y, z; };
typedef uint3 dim3;
SIMULATOR_PUBLIC uint3 simulator_place[4];
#define threadIdx simulator_place[0]
#define blockIdx simulator_place[1]
#define blockDim simulator_place[2]
#define gridDim simulator_place[3]
constexpr int warpSize = 32;

SIMULATOR_PUBLIC char* simulator_shared;
SIMULATOR_PUBLIC int simulator_barrier(int vote);
// Waits for the lanes in `mask`, and gives the word of each.
SIMULATOR_PUBLIC const unsigned long* simulator_exchange(unsigned mask, unsigned long word);
SIMULATOR_PUBLIC int simulator_lane();
SIMULATOR_PUBLIC __attribute__((noreturn)) void simulator_fault(const char* format, ...);

#define SIMULATOR_VECTORS(T, name)                                                           \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                       \
    struct alignas(4 * sizeof(T) < 16 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };       \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                               \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIMULATOR_VECTORS(float, float)
SIMULATOR_VECTORS(double, double)
SIMULATOR_VECTORS(int, int)
SIMULATOR_VECTORS(unsigned, uint)
SIMULATOR_VECTORS(long long, longlong)
SIMULATOR_VECTORS(unsigned long long, ulonglong)

// Bits

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long)x * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return (unsigned __int128)x * y >> 64;
}

// An `asm` statement becomes a call of the function that is named after its instruction.

inline void ptx_cvt_rn_f16_f32(unsigned short& out, float x) {
    out = __builtin_bit_cast(unsigned short, (_Float16)x);
}
inline void ptx_cvt_rn_f16_f64(unsigned short& out, double x) {
    out = __builtin_bit_cast(unsigned short, (_Float16)x);
}
inline void ptx_cvt_f32_f16(float& out, unsigned short x) { out = __builtin_bit_cast(_Float16, x); }
inline void ptx_cvt_rn_bf16_f32(unsigned short& out, float x) {
    unsigned bits = __float_as_uint(x);
    out = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Mathematics

#define SIMULATOR_UNARY(name)                                  \
    extern "C" double name(double);                            \
    extern "C" float name##f(float);                           \
    inline float name(float x) { return name##f(x); }
#define SIMULATOR_BINARY(name)                                 \
    extern "C" double name(double, double);                    \
    extern "C" float name##f(float, float);                    \
    inline float name(float x, float y) { return name##f(x, y); }
SIMULATOR_UNARY(exp) SIMULATOR_UNARY(exp2) SIMULATOR_UNARY(exp10) SIMULATOR_UNARY(expm1)
SIMULATOR_UNARY(log) SIMULATOR_UNARY(log2) SIMULATOR_UNARY(log10) SIMULATOR_UNARY(log1p)
SIMULATOR_UNARY(sin) SIMULATOR_UNARY(cos) SIMULATOR_UNARY(tan)
SIMULATOR_UNARY(asin) SIMULATOR_UNARY(acos) SIMULATOR_UNARY(atan)
SIMULATOR_UNARY(sinh) SIMULATOR_UNARY(cosh) SIMULATOR_UNARY(tanh)
SIMULATOR_UNARY(asinh) SIMULATOR_UNARY(acosh) SIMULATOR_UNARY(atanh)
SIMULATOR_UNARY(sqrt) SIMULATOR_UNARY(cbrt) SIMULATOR_UNARY(fabs)
SIMULATOR_UNARY(erf) SIMULATOR_UNARY(erfc) SIMULATOR_UNARY(lgamma) SIMULATOR_UNARY(tgamma)
SIMULATOR_UNARY(floor) SIMULATOR_UNARY(ceil) SIMULATOR_UNARY(trunc) SIMULATOR_UNARY(round)
SIMULATOR_UNARY(rint) SIMULATOR_UNARY(nearbyint)
SIMULATOR_BINARY(pow) SIMULATOR_BINARY(atan2) SIMULATOR_BINARY(hypot) SIMULATOR_BINARY(fmod)
SIMULATOR_BINARY(fmax) SIMULATOR_BINARY(fmin) SIMULATOR_BINARY(copysign)
SIMULATOR_BINARY(nextafter) SIMULATOR_BINARY(remainder)
extern "C" double fma(double, double, double), ldexp(double, int), frexp(double, int*);
extern "C" float fmaf(float, float, float), ldexpf(float, int), frexpf(float, int*);
extern "C" void sincos(double, double*, double*), sincosf(float, float*, float*);
extern "C" void *memcpy(void*, const void*, size_t), *memset(void*, int, size_t);
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrt((double)x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double sinpi(double x) { return sin(x * 3.141592653589793); }
inline double cospi(double x) { return cos(x * 3.141592653589793); }
inline float sinpif(float x) { return sinpi(x); }
inline float cospif(float x) { return cospi(x); }
inline void sincospi(double x, double* s, double* c) { *s = sinpi(x), *c = cospi(x); }
inline void sincospif(float x, float* s, float* c) { *s = sinpi(x), *c = cospi(x); }
inline double normcdf(double x) { return erfc(-x * 0.7071067811865476) / 2; }
inline float normcdff(float x) { return normcdf(x); }
inline double erfinv(double y) {
    if (!(fabs(y) < 1)) return fabs(y) == 1 ? y / 0.0 : __builtin_nan("");
    double x = 0;  // Newton's steps rise to the root.
    for (int step = 0; step < 60; step++) {
        double gap = fabs(y) < 0.5 ? fabs(y) - erf(x) : erfc(x) - (1 - fabs(y));
        x += gap * exp(x * x) * 0.886226925452758;
    }
    return copysign(x, y);
}
inline float erfinvf(float y) { return erfinv(y); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __frcp_rn(float x) { return 1 / x; }
inline bool isnan(double x) { return x != x; }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }
inline long long llabs(long long x) { return abs(x); }
template <class T, class U> auto min(T x, U y) -> decltype(x + y) { return y < x || x != x ? y : x; }
template <class T, class U> auto max(T x, U y) -> decltype(x + y) { return y > x || x != x ? y : x; }

// Memory. One thread runs at a time, so every operation is atomic.

template <class T> T __ldg(const T* at) { return *at; }
template <class T> T __ldcg(const T* at) { return *at; }
template <class T> T __ldcs(const T* at) { return *at; }
template <class T> void __stcs(T* at, T x) { *at = x; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
#define SIMULATOR_ATOMIC(name, updated)                  \
    template <class T, class U> T name(T* at, U given) { \
        T old = *at, x = given;                          \
        *at = updated;                                   \
        return old;                                      \
    }
SIMULATOR_ATOMIC(atomicAdd, old + x) SIMULATOR_ATOMIC(atomicSub, old - x)
SIMULATOR_ATOMIC(atomicMin, min(old, x)) SIMULATOR_ATOMIC(atomicMax, max(old, x))
SIMULATOR_ATOMIC(atomicAnd, old & x) SIMULATOR_ATOMIC(atomicOr, old | x)
SIMULATOR_ATOMIC(atomicExch, x) SIMULATOR_ATOMIC(atomicInc, old >= x ? 0 : old + 1)
template <class T, class U, class V> T atomicCAS(T* at, U expected, V x) {
    T old = *at;
    if (old == (T)expected) *at = x;
    return old;
}

// Threads

[[noreturn]] inline void __trap() { simulator_fault("trapped"); }
inline void __syncthreads() { simulator_barrier(0); }
inline int __syncthreads_count(int vote) { return simulator_barrier(vote != 0); }
inline int __syncthreads_or(int vote) { return simulator_barrier(vote != 0) != 0; }
inline int __syncthreads_and(int vote) { return simulator_barrier(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { simulator_exchange(mask, 0); }

template <class T> auto simulator_shuffle(unsigned mask, T given, int source) {
    auto x = +given;
    unsigned long word = 0;
    __builtin_memcpy(&word, &x, sizeof x);
    word = simulator_exchange(mask, word)[source];
    __builtin_memcpy(&x, &word, sizeof x);
    return x;
}
template <class T> auto __shfl_sync(unsigned mask, T x, int source, int width = 32) {
    return simulator_shuffle(mask, x, (simulator_lane() & -width) + (source & (width - 1)));
}
template <class T> auto __shfl_down_sync(unsigned mask, T x, unsigned by, int width = 32) {
    int lane = simulator_lane();
    return simulator_shuffle(mask, x, lane % width + by < width ? lane + by : lane);
}
template <class T> auto __shfl_up_sync(unsigned mask, T x, unsigned by, int width = 32) {
    int lane = simulator_lane();
    return simulator_shuffle(mask, x, lane % width >= by ? lane - by : lane);
}
template <class T> auto __shfl_xor_sync(unsigned mask, T x, int flipped, int width = 32) {
    int lane = simulator_lane(), source = lane ^ flipped;
    return simulator_shuffle(mask, x, source / width <= lane / width ? source : lane);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    const unsigned long* votes = simulator_exchange(mask, vote != 0);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++) ballot |= (unsigned)(votes[lane] == 1) << lane;
    return ballot & mask;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// What `driver.py` and `threads.cpp` ask of the kernel.

template <class... A> int simulator_sizes(void (*)(A...), int* sizes) {
    int count = 0;
    ((sizes[count++] = sizeof(A)), ...);
    return count;
}
template <class T> struct __attribute__((packed)) SimulatorArgument { T value; };
template <int... I> struct SimulatorPositions {};
template <class... A, int... I>
__attribute__((no_sanitize("kernel-address", "alignment"))) void
simulator_call(void (*volatile kernel)(A...), char** arguments, SimulatorPositions<I...>) {
    kernel(((SimulatorArgument<A>*)arguments[I])->value...);
}
template <class... A> void simulator_call(void (*kernel)(A...), char** arguments) {
    simulator_call(kernel, arguments, SimulatorPositions<__integer_pack((int)sizeof...(A))...>());
}
struct SimulatorKernel { void (*call)(char**); char *image, *shared, *end; };
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];
#define SIMULATOR_EXPORT(name, most_threads)                                               \
    SIMULATOR_PUBLIC int simulator_most_threads() { return most_threads; }                 \
    SIMULATOR_PUBLIC int simulator_parameters(int* sizes) {                                \
        return simulator_sizes(name, sizes);                                               \
    }                                                                                      \
    SIMULATOR_PUBLIC const SimulatorKernel simulator_kernel = {                            \
        [](char** arguments) { simulator_call(name, arguments); },                         \
        __ehdr_start, __bss_start, _end};
