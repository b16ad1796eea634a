// Preloaded into a program, this makes it believe that it belongs to another user for as long as the
// file `other-owner` is in its working directory.
#include <sys/syscall.h>
#include <unistd.h>

uid_t geteuid(void) {
    return syscall(SYS_geteuid) + (access("other-owner", F_OK) == 0);
}
