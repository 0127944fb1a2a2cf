// A request with its arguments parsed, and the procedures that carry it out.
#ifndef MVEE_FILES_CALL_H
#define MVEE_FILES_CALL_H

#include "nodes.h"

enum { MAX_GROUPS = 16, MAX_READ_SIZE = 1 << 20, MAX_LINKS = 65000 };
// With its other arguments, a write must fit in one request.
enum { MAX_WRITE_SIZE = MVEE_MAX_REQUEST_SIZE - 4096 };
static const uint64_t max_file_size = 1ULL << 44;

// As NFS numbers them.
enum status {
    OK = 0,
    NOT_PERMITTED = 1,
    NOT_FOUND = 2,
    ACCESS_DENIED = 13,
    EXISTS = 17,
    NOT_A_DIRECTORY = 20,
    IS_A_DIRECTORY = 21,
    INVALID = 22,
    FILE_TOO_BIG = 27,
    NO_SPACE = 28,
    TOO_MANY_LINKS = 31,
    NAME_TOO_LONG = 63,
    NOT_EMPTY = 66,
    STALE = 70,
    BAD_HANDLE = 10001,
    CHANGED_MEANWHILE = 10002,
    TOO_SMALL = 10005,
    BAD_TYPE = 10007,
};
enum creation { UNCHECKED, GUARDED, EXCLUSIVE };
enum time_source { KEEP_TIME, SERVER_TIME, CLIENT_TIME };

struct user {
    uint32_t uid;
    uint32_t gid;
    uint32_t group_count;
    uint32_t groups[MAX_GROUPS];
};

struct setting {
    bool given;
    uint64_t value;
};

struct time_setting {
    enum time_source source;
    uint64_t value;
};

struct settings {
    struct setting mode, uid, gid, size;
    struct time_setting accessed, modified;
};

// A handle, and for some procedures a name in that directory.
struct operand {
    const struct node* node;
    struct node before;
    struct span name;
};

struct call {
    struct user user;
    uint64_t now;
    uint64_t tag;  // for a new node
    struct operand operands[2];
    size_t operand_count;

    struct settings settings;
    struct setting expected_change_time;
    uint64_t offset;  // or cookie
    uint32_t count;   // or rights
    struct span data;
    uint32_t kind;  // a type of node, or a way of creation
    uint64_t verifier;
    uint64_t device;
};

// A procedure that fails has changed nothing.
typedef enum status procedure(const struct call* call);

procedure get_attributes, set_attributes, check_access;                     // attributes.c
procedure read_link, read_file, write_file;                                 // data.c
procedure look_up, remove_file, remove_directory, rename_entry, link_file;  // names.c
procedure create_file, make_directory, make_symlink, make_special;          // create.c
procedure list_names, list_with_attributes;                                 // listing.c
procedure report_space, report_transfer_limits, report_name_limits;         // limits.c

// Returns the first failure of a procedure's steps.
#define TRY(step)                           \
    do {                                    \
        const enum status outcome = (step); \
        if (outcome != OK) return outcome;  \
    } while (0)

#endif
