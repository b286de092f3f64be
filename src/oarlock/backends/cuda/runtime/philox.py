"""CUDA C for a counter-based stream of random bits, and the laws that are drawn from it."""

# Philox4x32-10: Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
STREAM = r"""
struct Stream {
    uint64 key, number, drawn;

    __device__ Vector<uint64, 2> bits() {
        uint32 a = drawn, b = drawn >> 32, c = number, d = number >> 32;
        uint32 low = key, high = key >> 32;
        ++drawn;
        #pragma unroll
        for (int round = 0; round < 10; ++round) {
            const uint64 left = 0xD2511F53ULL * a, right = 0xCD9E8D57ULL * c;
            a = (right >> 32) ^ b ^ low, b = right, c = (left >> 32) ^ d ^ high, d = left;
            low += 0x9E3779B9u, high += 0xBB67AE85u;
        }
        return {{(uint64)b << 32 | a, (uint64)d << 32 | c}};
    }

    // In [0, 1).
    template <typename R>
    __device__ static R fraction(uint64 bits) {
        constexpr int DIGITS = sizeof(R) == 4 ? 24 : 53;
        return R(bits >> (64 - DIGITS)) * R(1.0 / (1ULL << DIGITS));
    }

    template <typename R = double>
    __device__ R uniform() { return fraction<R>(bits().at[0]); }

    template <typename R = double>
    __device__ R normal() {
        const Vector<uint64, 2> both = bits();
        // All 64 bits go into the radius, so that float's tails are as long as double's.
        const R small = (R(both.at[0]) + R(1)) * R(0.5 / (1ULL << 63));
        return sqrt(-2 * log(small)) * cos(R(6.283185307179586) * fraction<R>(both.at[1]));
    }

    // Marsaglia and Tsang's method.
    __device__ double gamma(double shape) {
        const double boost = shape < 1 ? exp(log(1 - uniform()) / shape) : 1;
        const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / (3 * sqrt(d));
        while (true) {
            const double x = normal(), root = 1 + c * x, v = root * root * root;
            // For a huge shape rounding spoils the test, which would pass anyway.
            if (root > 0 && (d > 1e12 || log(1 - uniform()) < x * x / 2 + d * (1 - v + log(v)))) {
                return d * v * boost;
            }
        }
    }

    // The middle one of n uniform draws has a beta distribution, and settles half of the trials.
    __device__ int64 binomial(int64 n, double p) {
        int64 successes = 0;
        while (n > 16) {
            const int64 rank = (n + 1) / 2;
            const double below = gamma(rank), middle = below / (below + gamma(n + 1 - rank));
            if (middle < p) successes += rank, n -= rank, p = (p - middle) / (1 - middle);
            else n = rank - 1, p /= middle;
        }
        for (; n > 0; --n) successes += uniform() < p;
        return successes;
    }

    // Likewise, the time of a late event has a gamma distribution.
    __device__ int64 poisson(double rate) {
        int64 events = 0;
        while (rate > 16) {
            const int64 many = rate * 0.875;
            const double time = gamma(many);
            if (time >= rate) return events + binomial(many - 1, rate / time);
            events += many, rate -= time;
        }
        const double least = exp(-rate);
        for (double product = uniform(); product > least; product *= uniform()) ++events;
        return events;
    }
};
"""
