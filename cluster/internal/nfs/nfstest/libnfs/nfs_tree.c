// What libnfs's own tools lack, from the same library: copying whole trees, and a few single calls.
// Build it with: cc -O2 -D_GNU_SOURCE -pthread nfs_tree.c -lnfs
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// It needs some of the above.
#include <nfsc/libnfs.h>

enum { MAX_JOBS = 128, BUFFER_SIZE = 8 << 20 };

static const char usage[] =
    "usage: nfs-tree URL put FOLDER NEW-PATH JOBS | get PATH NEW-FOLDER JOBS | rename PATH PATH | link PATH NEW-PATH | "
    "remove PATH";

static const char* url;
static void (*copy)(const char* from, const char* to);
static _Thread_local struct nfs_context* nfs;
static _Thread_local char* buffer;

static struct task {
    char* from;
    char* to;
    struct task* next;
}* tasks;
static size_t unfinished;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static int remote(int result, const char* path) {
    if (result < 0) errx(1, "%s: %s (%s)", path, strerror(-result), nfs_get_error(nfs) ?: "libnfs gives no cause");
    return result;
}

static ssize_t local(ssize_t result, const char* path) {
    if (result < 0) err(1, "%s", path);
    return result;
}

static void* allocated(void* memory) {
    if (!memory) errx(1, "out of memory");
    return memory;
}

static void mount(void) {
    nfs = allocated(nfs_init_context());
    const struct nfs_url* parts = nfs_parse_url_dir(nfs, url);
    if (!parts) errx(1, "%s: %s", url, nfs_get_error(nfs));
    remote(nfs_mount(nfs, parts->server, parts->path), url);
    nfs_umask(nfs, 0);
}

static void add_task(const char* from, const char* to, const char* name) {
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return;
    struct task* task = allocated(malloc(sizeof *task));
    const char* slash = *name ? "/" : "";
    local(asprintf(&task->from, "%s%s%s", from, slash, name), from);
    local(asprintf(&task->to, "%s%s%s", to, slash, name), to);
    pthread_mutex_lock(&mutex);
    task->next = tasks;
    tasks = task;
    unfinished++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
}

// The copy of a read-only folder must still be filled.
static mode_t folder_mode(mode_t original) { return (original & ALLPERMS) | S_IRWXU; }

static void put_file(const char* from, const char* to, mode_t mode) {
    const int input = local(open(from, O_RDONLY), from);
    struct nfsfh* output = NULL;
    remote(nfs_create(nfs, to, O_WRONLY | O_EXCL, mode, &output), to);
    for (ssize_t size; (size = local(read(input, buffer, BUFFER_SIZE), from)) > 0;) {
        if (remote(nfs_write(nfs, output, size, buffer), to) != size) errx(1, "%s: a write fell short", to);
    }
    remote(nfs_close(nfs, output), to);
    close(input);
}

static void put(const char* from, const char* to) {
    struct stat status;
    local(lstat(from, &status), from);
    if (S_ISDIR(status.st_mode)) {
        remote(nfs_mkdir2(nfs, to, folder_mode(status.st_mode)), to);
        DIR* folder = opendir(from);
        if (!folder) err(1, "%s", from);
        for (const struct dirent* entry; (entry = readdir(folder));) add_task(from, to, entry->d_name);
        closedir(folder);
    } else if (S_ISLNK(status.st_mode)) {
        buffer[local(readlink(from, buffer, PATH_MAX), from)] = 0;
        remote(nfs_symlink(nfs, buffer, to), to);
    } else {
        put_file(from, to, status.st_mode & ALLPERMS);
    }
}

static void get_file(const char* from, const char* to, const struct nfs_stat_64* status) {
    struct nfsfh* input = NULL;
    remote(nfs_open(nfs, from, O_RDONLY, &input), from);
    const int output = local(open(to, O_WRONLY | O_CREAT | O_EXCL, status->nfs_mode & ALLPERMS), to);
    for (uint64_t left = status->nfs_size; left > 0;) {
        const int size = remote(nfs_read(nfs, input, left < BUFFER_SIZE ? left : BUFFER_SIZE, buffer), from);
        if (size == 0 || local(write(output, buffer, size), to) != size) errx(1, "%s: the copy fell short", from);
        left -= size;
    }
    remote(nfs_close(nfs, input), from);
    local(close(output), to);
}

static void get(const char* from, const char* to) {
    struct nfs_stat_64 status;
    remote(nfs_lstat64(nfs, from, &status), from);
    if (S_ISDIR(status.nfs_mode)) {
        local(mkdir(to, folder_mode(status.nfs_mode)), to);
        struct nfsdir* folder = NULL;
        remote(nfs_opendir(nfs, from, &folder), from);
        for (const struct nfsdirent* entry; (entry = nfs_readdir(nfs, folder));) add_task(from, to, entry->name);
        nfs_closedir(nfs, folder);
    } else if (S_ISLNK(status.nfs_mode)) {
        remote(nfs_readlink(nfs, from, buffer, PATH_MAX), from);
        local(symlink(buffer, to), to);
    } else {
        get_file(from, to, &status);
    }
}

static void* work(void* unused) {
    mount();
    buffer = allocated(malloc(BUFFER_SIZE));
    pthread_mutex_lock(&mutex);
    while (unfinished > 0) {
        struct task* task = tasks;
        if (!task) {
            pthread_cond_wait(&changed, &mutex);
            continue;
        }
        tasks = task->next;
        pthread_mutex_unlock(&mutex);
        copy(task->from, task->to);
        free(task->from);
        free(task->to);
        free(task);
        pthread_mutex_lock(&mutex);
        unfinished--;
    }
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void copy_tree(const char* from, const char* to, int jobs) {
    if (jobs < 1 || jobs > MAX_JOBS) errx(2, "JOBS must be from 1 to %d", MAX_JOBS);
    pthread_t threads[MAX_JOBS];
    umask(0);
    add_task(from, to, "");
    for (int index = 0; index < jobs; index++) {
        if (pthread_create(&threads[index], NULL, work, NULL) != 0) errx(1, "cannot start a thread");
    }
    for (int index = 0; index < jobs; index++) pthread_join(threads[index], NULL);
}

int main(int count, char** words) {
    if (count < 4) errx(2, usage);
    url = words[1];
    const char* command = words[2];
    copy = strcmp(command, "put") == 0 ? put : strcmp(command, "get") == 0 ? get : NULL;
    if (copy && count == 6) {
        copy_tree(words[3], words[4], atoi(words[5]));
        return 0;
    }
    mount();
    if (strcmp(command, "rename") == 0 && count == 5) return remote(nfs_rename(nfs, words[3], words[4]), words[3]);
    if (strcmp(command, "link") == 0 && count == 5) return remote(nfs_link(nfs, words[3], words[4]), words[4]);
    if (strcmp(command, "remove") == 0 && count == 4) return remote(nfs_unlink(nfs, words[3]), words[3]);
    errx(2, usage);
}
