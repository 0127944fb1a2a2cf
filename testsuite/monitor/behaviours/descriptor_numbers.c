#include <dirent.h>

#include "check.h"

int main(void) {
    for (int target = 1020; target < 1024; ++target) SHOW(dup2(STDOUT_FILENO, target));
    SHOW(open("/dev/null", O_RDONLY));
    DIR* list = opendir("/proc/self/fd");
    for (struct dirent* entry; (entry = readdir(list)) != NULL;) puts(entry->d_name);
    SHOW(close_range(3, ~0U, 0));
    SHOW(dup(STDOUT_FILENO));
}
