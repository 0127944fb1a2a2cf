// A request is one byte that names it, and then:
//
//   put   an entry and the object   replies with the entry that is held, if that is at least as new
//   get   a name                    replies with the object, if it is held
//   held  an entry                  replies as put would
//   list  a name, a position, and a limit of 32 bits
//   drop  an entry                  drops that version only
//   sync                            replies with one byte if it has freed a file
#include "requests.h"

#include "log.h"

enum { PUT = 1, GET, HELD, LIST, DROP, SYNC };

static struct span need(struct span* request, size_t size) {
    struct span taken;
    if (!take_span(request, size, &taken)) mvee_fail("a request is cut short");
    return taken;
}

static void offer(struct span request, bool keep) {
    const struct entry* entry = (const struct entry*)need(&request, sizeof *entry).data;
    const struct slot* held = index_find(entry->id);
    if (held && memcmp(held->entry.version, entry->version, VERSION_SIZE) >= 0) {
        mvee_reply(&held->entry, sizeof held->entry);
    } else if (keep) {
        log_append(entry, request);
    }
}

static void get(struct span request) {
    const struct slot* held = index_find(need(&request, ID_SIZE).data);
    if (held) log_reply(held);
}

static void list(struct span request) {
    const struct span first = need(&request, ID_SIZE);
    const struct span last = need(&request, POSITION_SIZE);
    uint32_t limit = 0;
    memcpy(&limit, need(&request, sizeof limit).data, sizeof limit);
    index_list(first.data, last.data, limit);
}

static void drop(struct span request) {
    const struct span entry = need(&request, sizeof(struct entry));
    struct slot* held = index_find(entry.data);
    if (held && memcmp(&held->entry, entry.data, entry.size) == 0) log_drop(held);
}

void objects_execute(const struct mvee_request* request) {
    struct span rest = {request->data, request->size};
    switch (*need(&rest, 1).data) {
        case PUT: return offer(rest, true);
        case GET: return get(rest);
        case HELD: return offer(rest, false);
        case LIST: return list(rest);
        case DROP: return drop(rest);
        case SYNC: return mvee_reply("", log_sync());
        default: mvee_fail("unknown request");
    }
}
