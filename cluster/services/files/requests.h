// The file service as a whole. docs/files.md describes its requests and replies.
#ifndef MVEE_FILES_REQUESTS_H
#define MVEE_FILES_REQUESTS_H

#include "../mvee_service.h"

void files_load(void);
void files_unload(void);
void files_flush(void);
// Leaves the reply in results, or returns false for a change that has not been ordered.
bool files_answer(const struct mvee_request* request, bool ordered);

#endif
