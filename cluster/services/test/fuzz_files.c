// libFuzzer's entry to the file service. Each input is a request as it stands, and then a script of well-formed ones,
// which reach what random bytes would not. It starts from an empty folder and must be able to return to one.
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <setjmp.h>
#include <unistd.h>

#include "../files/content.h"
#include "../files/entries.h"
#include "../files/requests.h"
#include "../files/results.h"

// The arguments of each procedure: handle, name, settings, flag, kind, word, offset, and data with its count.
static const char* const layouts[] = {"",     "h",     "hsfo", "hn",    "hw", "h",  "how",  "hod",
                                      "hnks", "hns",   "hnsn", "hnkso", "hn", "hn", "hnhn", "hhn",
                                      "hoow", "hooww", "h",    "h",     "h",  "how"};
enum { PROCEDURES = sizeof layouts / sizeof *layouts, RESTART = 254, DAMAGE = 255 };

static struct span script;
static struct buffer request;
static jmp_buf refusal;
static bool may_refuse;

// The service exits on a malformed file. The build renames that call to this.
void leave_service(int status) {
    if (!may_refuse) abort();
    longjmp(refusal, status);
}

static uint8_t next(void) {
    uint8_t value = 0;
    take_value(&script, &value, 1);
    return value;
}

static void add(uint32_t word) { append(&request, &(uint32_t){htonl(word)}, sizeof word); }

// Mostly small, and sometimes huge.
static uint32_t amount(void) {
    const uint8_t scale = next();
    return scale == 255 ? UINT32_MAX - next() : scale * 128 + next();
}

static void add_offset(void) {
    add(next() == 255 ? amount() : 0);
    add(amount());
}

static void add_opaque(size_t size) {
    add(size);
    const size_t padded = (size + 3) / 4 * 4;
    memset(extend(&request, padded), next(), padded);
}

static void add_settings(void) {
    const uint8_t given = next();
    for (int field = 0; field < 4; field++) {
        add(given >> field & 1);
        if (given >> field & 1) field == 3 ? add_offset() : add(amount());
    }
    add(given >> 4 & 1);
    add(given >> 5 & 1);
}

static void add_argument(char kind) {
    if (kind == 'h') {
        add(HANDLE_SIZE);
        add(1 + next() % 8);
        add(0);
        add(0);
    } else if (kind == 'd') {
        const uint32_t size = amount() % (1 << 16);
        add(size);
        add(0);
        add_opaque(size);
    } else if (kind == 'n') {
        add_opaque(1 + next() % 2);
    } else if (kind == 's') {
        add_settings();
    } else if (kind == 'k') {
        add(next() % 8);
    } else if (kind == 'f') {
        add(next() == 1);
    } else {
        kind == 'w' ? add(amount()) : add_offset();
    }
}

static void serve(const unsigned char* data, size_t size) {
    static const unsigned char random[MVEE_RANDOM_SIZE];
    files_answer(&(struct mvee_request){data, size, 1, random}, true);
}

static void call(uint32_t number) {
    request.size = 0;
    add(1);
    add(number);
    add(next() % 3);
    add(next() % 3);
    add(0);
    for (const char* kind = layouts[number]; *kind; kind++) add_argument(*kind);
    serve(request.data, request.size);
}

static void load_damaged(void) {
    static const char* const pages[] = {"nodes-0", "entries-0", "extents-0", "segments-0"};
    const int file = open(pages[next() % 4], O_WRONLY);
    if (file < 0) return;
    const off_t offset = next();
    if (pwrite(file, script.data, script.size, offset) < 0) abort();
    close(file);
    may_refuse = true;
    if (setjmp(refusal) == 0) files_load();
    may_refuse = false;
}

// A loop among the directories, a wrong count of links or a lost block would remain.
static void remove_everything(void) {
    for (uint32_t before = UINT32_MAX; entries.used < before;) {
        before = entries.used;
        for (uint32_t id = 1; entries.used > 0 && id <= table_last(&entries); id++) {
            const struct entry* entry = table_find(&entries, id);
            const struct node* node = entry ? node_at(entry->node) : NULL;
            if (node && (node->type != DIRECTORY || !entry_after(node, 0))) entry_remove(entry, 1);
        }
    }
    if (nodes.used != 1 || node_at(ROOT_ID)->links != 2 || content_free_blocks() != MAX_BLOCKS) abort();
}

static void run_script(void) {
    while (script.size > 0) {
        const uint8_t step = next();
        if (step < RESTART) {
            call(step % PROCEDURES);
            continue;
        }
        files_flush();
        files_unload();
        if (step == DAMAGE) {
            load_damaged();
            return;
        }
        files_load();
    }
    remove_everything();
}

static bool is_state(const struct dirent* file) {
    static const char* const names[] = {"nodes-", "entries-", "extents-", "segments-", "data-"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        if (strncmp(file->d_name, names[index], strlen(names[index])) == 0) return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    files_load();
    serve(data, size);
    script = (struct span){data, size};
    run_script();
    files_unload();
    DIR* folder = opendir(".");
    for (const struct dirent* file; (file = readdir(folder));) {
        if (is_state(file)) unlink(file->d_name);
    }
    closedir(folder);
    return 0;
}
