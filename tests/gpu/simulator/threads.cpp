// Runs a kernel's threads one at a time, and checks each access that they make to memory.
//
// A thread keeps a stack of its own only while it waits at a barrier or for its warp. Each warp
// runs on to the next barrier before another starts.

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

typedef unsigned long Word;
struct Place { unsigned x, y, z; };
struct Kernel { void (*call)(char**); char *image, *shared, *end; };

extern "C" {
Place simulator_place[4];  // threadIdx, blockIdx, blockDim, gridDim
char* simulator_shared;
}

namespace {

constexpr int MOST_THREADS = 1024, UNIT = 512, POISON = 0xff;
constexpr Word STACK = 128 << 10;

enum State { READY, AT_BARRIER, IN_EXCHANGE, DONE };
struct Fiber { jmp_buf context; bool has_started; char* stack; };
struct Thread { State state; Fiber* fiber; Place place; unsigned mask; Word given; };

Word arena, arena_size;
const unsigned short* shadow;
char* stacks;
alignas(1024) char dynamic_shared[256 << 10];

Fiber fibers[MOST_THREADS], *idle[MOST_THREADS];
int idle_count;
Thread threads[MOST_THREADS], *running;
Word exchanged[MOST_THREADS];
int thread_count, votes, last_votes;
jmp_buf scheduler, failure;
char message[512];

const Kernel* kernel;
char** arguments;
Word shared_size;
bool is_replay, has_atomics;

// Time moves on at each barrier and block. A visit is a time and a thread's number.
Word now, launch_start, block_start;
// The latest visits to some addresses. Forgetting one can hide a race, but not invent one.
constexpr Word TRACKED = 1 << 20;
struct Visits { Word address, write, read; } visits[TRACKED];

void reset_fibers() {
    for (idle_count = 0; idle_count < MOST_THREADS; idle_count++) {
        int i = MOST_THREADS - 1 - idle_count;
        fibers[i].has_started = false;
        fibers[i].stack = stacks + i * STACK;
        idle[idle_count] = &fibers[i];
    }
}

void yield(State state) {
    running->state = state;
    if (!_setjmp(running->fiber->context)) _longjmp(scheduler, 1);
}

void serve() {
    for (;;) {
        kernel->call(arguments);
        idle[idle_count++] = running->fiber;
        yield(DONE);
    }
}

void resume(Thread& thread) {
    running = &thread;
    simulator_place[0] = thread.place;
    if (!thread.fiber) thread.fiber = idle[--idle_count];
    if (_setjmp(scheduler)) return;
    Fiber& fiber = *running->fiber;
    if (fiber.has_started) _longjmp(fiber.context, 1);
    fiber.has_started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fiber.stack, 0, STACK};
    makecontext(&context, serve, 0);
    setcontext(&context);
}

}  // namespace

extern "C" __attribute__((noreturn)) void simulator_fault(const char* format, ...) {
    Place thread = simulator_place[0], block = simulator_place[1];
    int length = snprintf(message, sizeof message, "block (%u, %u, %u), thread (%u, %u, %u) ",
                          block.x, block.y, block.z, thread.x, thread.y, thread.z);
    va_list values;
    va_start(values, format);
    vsnprintf(message + length, sizeof message - length, format, values);
    _longjmp(failure, 1);
}

namespace {

// Lets go each group of lanes that has all arrived. A lane that has exited gives poison.
bool complete_exchanges(Thread* warp, int lanes) {
    Word* words = exchanged + (warp - threads);
    for (int first = 0; first < lanes; first++) {
        if (warp[first].state != IN_EXCHANGE) continue;
        unsigned mask = warp[first].mask;
        bool is_complete = true;
        for (int i = 0; i < lanes; i++)
            if (mask >> i & 1 && warp[i].state != DONE)
                is_complete &= warp[i].state == IN_EXCHANGE && warp[i].mask == mask;
        if (!is_complete) continue;
        for (int i = 0; i < 32; i++) {
            bool takes_part = i < lanes && mask >> i & 1 && warp[i].state != DONE;
            words[i] = takes_part ? warp[i].given : ~0ul;
            if (takes_part) warp[i].state = READY;
        }
        return true;
    }
    return false;
}

void run_block() {
    memset(kernel->shared, POISON, kernel->end - kernel->shared);
    memset(dynamic_shared, POISON, shared_size);
    for (int i = 0; i < thread_count; i++) threads[i].state = READY, threads[i].fiber = nullptr;
    block_start = now + 1;
    for (bool is_waiting = true; is_waiting;) {
        votes = 0, now++;
        for (Thread* warp = threads; warp < threads + thread_count; warp += 32) {
            int lanes = threads + thread_count - warp < 32 ? threads + thread_count - warp : 32;
            do {
                for (int i = 0; i < lanes; i++)
                    if (warp[i].state == READY) resume(warp[i]);
            } while (complete_exchanges(warp, lanes));
        }
        is_waiting = false, last_votes = votes;
        for (int i = 0; i < thread_count; i++) {
            if (threads[i].state == IN_EXCHANGE) {
                simulator_place[0] = threads[i].place;
                simulator_fault("waits for lanes %#x, which never all arrive", threads[i].mask);
            }
            if (threads[i].state == AT_BARRIER) threads[i].state = READY, is_waiting = true;
        }
    }
}

inline bool is_within(Word address, Word size, const void* start, Word length) {
    return address >= (Word)start && address + size <= (Word)start + length && address + size > size;
}

// Only `__syncthreads` orders two threads, and nothing orders two blocks.
void track(Word address, Word size, bool writes, bool is_global) {
    if (is_global && has_atomics) return;  // They look like any other access from here.
    const Word visit = now * MOST_THREADS + (running - threads);
    auto races = [&](Word other) {
        Word time = other / MOST_THREADS;
        if (time == now) return other != visit;
        return is_global && time >= launch_start && time < block_start;
    };
    for (Word at = address; at < address + size; at += 4) {
        Visits& last = visits[(at + at / TRACKED * 0x9E377) % TRACKED];
        if (last.address != at) last = {at, 0, 0};
        if (races(last.write) || (writes && races(last.read)))
            simulator_fault("races with another thread for %#lx, in %s memory", at,
                            is_global ? "global" : "shared");
        if (writes) last.write = visit;
        else if (!races(last.read)) last.read = visit;
    }
}

inline void check(Word address, Word size, bool writes) {
    if (!running) return;
    const char* verb = writes ? "writes" : "reads";
    if (address - arena < arena_size) {
        Word last = address - arena + size - 1;
        // A graph goes on using memory that has gone back to its pool.
        if (shadow[last / UNIT] > (is_replay ? 0 : 1 + last % UNIT))
            return track(address, size, writes, true);
        simulator_fault("%s %lu bytes at %#lx, which no array holds", verb, size, address);
    }
    if (is_within(address, size, kernel->shared, kernel->end - kernel->shared) ||
        is_within(address, size, dynamic_shared, shared_size))
        return track(address, size, writes, false);
    if (is_within(address, size, stacks, MOST_THREADS * STACK) ||
        is_within(address, size, simulator_place, sizeof simulator_place) ||
        is_within(address, size, kernel->image, kernel->end - kernel->image) ||
        is_within(address, size, exchanged, sizeof exchanged) ||
        address == (Word)&simulator_shared)
        return;
    simulator_fault("%s %lu bytes at %#lx, which is not GPU memory", verb, size, address);
}

struct Location { const char* file; unsigned line, column; };

}  // namespace

extern "C" {

void simulator_start(Word base, Word size, const unsigned short* units) {
    arena = base, arena_size = size, shadow = units, simulator_shared = dynamic_shared;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    stacks = (char*)mmap(nullptr, MOST_THREADS * STACK, PROT_READ | PROT_WRITE, flags, -1, 0);
    reset_fibers();
}

// Gives what went wrong, or null.
const char* simulator_launch(const Kernel* launched, const Place* extents, int shared,
                             char** values, int replays, int atomics) {
    kernel = launched, arguments = values, shared_size = shared, is_replay = replays;
    launch_start = now + 1, has_atomics = atomics;
    Place grid = simulator_place[3] = extents[0], block = simulator_place[2] = extents[1];
    thread_count = block.x * block.y * block.z;
    for (unsigned i = 0; i < thread_count; i++)
        threads[i].place = {i % block.x, i / block.x % block.y, i / block.x / block.y};
    if (_setjmp(failure)) return reset_fibers(), running = nullptr, message;
    for (unsigned z = 0; z < grid.z; z++)
        for (unsigned y = 0; y < grid.y; y++)
            for (unsigned x = 0; x < grid.x; x++) simulator_place[1] = {x, y, z}, run_block();
    running = nullptr;
    return nullptr;
}

int simulator_lane() { return (running - threads) % 32; }

int simulator_barrier(int vote) {
    votes += vote;
    yield(AT_BARRIER);
    return last_votes;
}

const Word* simulator_exchange(unsigned mask, Word word) {
    if (!(mask >> simulator_lane() & 1)) simulator_fault("is not in its own mask %#x", mask);
    running->mask = mask, running->given = word;
    yield(IN_EXCHANGE);
    return exchanged + (running - threads) / 32 * 32;
}

// What g++ calls from code that is compiled with `-fsanitize`.

#define CHECKS(size)                                                          \
    void __asan_load##size##_noabort(Word at) { check(at, size, false); }     \
    void __asan_store##size##_noabort(Word at) { check(at, size, true); }
CHECKS(1) CHECKS(2) CHECKS(4) CHECKS(8) CHECKS(16)
void __asan_loadN_noabort(Word at, Word size) { check(at, size, false); }
void __asan_storeN_noabort(Word at, Word size) { check(at, size, true); }
void __asan_handle_no_return() {}

void __ubsan_handle_type_mismatch_v1(const Location* where, Word at) {
    simulator_fault("uses the misaligned address %#lx in line %u", at, where->line);
}

void __ubsan_handle_out_of_bounds(const Location* where, long index) {
    simulator_fault("indexes an array out of bounds, with %ld, in line %u", index, where->line);
}
}
