#pragma once

namespace mvee::executor {

// Gives up what an execve takes away: saved ids, and the capabilities that are not passed on.
void settle_credentials_for_exec();

}  // namespace mvee::executor
