// Preloaded into PostgreSQL, this gives it a clock that can be stepped and a disk
// that can fill. Both are read from a file that the test writes.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static volatile struct { int64_t seconds_off, full; } sound, *machine = &sound;

__attribute__((constructor)) static void attach(void) {
	int file = open(getenv("PGTEST_MACHINE"), O_RDONLY);
	if ((machine = mmap(NULL, sizeof sound, PROT_READ, MAP_SHARED, file, 0)) == MAP_FAILED) abort();
	close(file);
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
	struct timespec real;
	clock_gettime(CLOCK_REALTIME, &real);
	*now = (struct timeval){real.tv_sec + machine->seconds_off, real.tv_nsec / 1000};
	return 0;
}

// PostgreSQL writes its tables and its log with these two.
ssize_t pwritev(int file, const struct iovec *parts, int count, off_t at) {
	if (machine->full) {
		errno = ENOSPC;
		return -1;
	}
	return syscall(SYS_pwritev, file, parts, count, at, 0);
}

ssize_t pwrite(int file, const void *data, size_t size, off_t at) {
	return pwritev(file, &(struct iovec){(void *)data, size}, 1, at);
}
