/* Preloaded, it sets the wall clock back ten years while the file that CLOCK_IS_WRONG names exists.
   libfaketime 0.9.10 would do, but it breaks Python's time.sleep. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
  int result = syscall(SYS_clock_gettime, clock, now), error = errno;
  if (clock == CLOCK_REALTIME && access(getenv("CLOCK_IS_WRONG"), F_OK) == 0) now->tv_sec -= 3650 * 86400;
  errno = error;
  return result;
}

time_t time(time_t *out) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (out) *out = now.tv_sec;
  return now.tv_sec;
}
