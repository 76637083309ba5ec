// This moves the wall clock of a process by OFFSET seconds, for .ci/at-clock.
// Debian's libfaketime would do that too, but under it Python 3.11 either cannot sleep or never wakes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <time.h>

// A deadline beyond this is on the wall clock, since no machine has been up for thirty years.
#define WALL_CLOCK 1000000000
#define ORIGINAL(name) \
    static __typeof__(name) *original; \
    if (!original) original = dlsym(RTLD_NEXT, #name)

int clock_gettime(clockid_t clock, struct timespec *now) {
    ORIGINAL(clock_gettime);
    int result = original(clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += OFFSET;
    return result;
}

int gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    TIMESPEC_TO_TIMEVAL(now, &exact);
    return 0;
}

time_t time(time_t *copy) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    if (copy) *copy = exact.tv_sec;
    return exact.tv_sec;
}

static struct timespec by_true_clock(struct timespec deadline) {
    if (deadline.tv_sec > WALL_CLOCK) deadline.tv_sec -= OFFSET;
    return deadline;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    ORIGINAL(pthread_cond_timedwait);
    struct timespec moved = by_true_clock(*deadline);
    return original(condition, mutex, &moved);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    ORIGINAL(sem_timedwait);
    struct timespec moved = by_true_clock(*deadline);
    return original(semaphore, &moved);
}
