#include "monitor/executor/listening.h"

#include <netinet/in.h>

#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"

namespace mvee::executor {
namespace {

bool is_keepable(int fd) {
    int protocol = 0;
    socklen_t size = sizeof protocol;
    return process().settings.has_keeper && getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
           protocol == IPPROTO_TCP;
}

bool take_over(int fd, const BindOrder& order) {
    const RaisedLimit limit(RLIMIT_NOFILE);
    Descriptor kept;
    supervisor::ask(order, {}, &kept);
    if (!kept) return false;
    // An older generation may still rely on the socket not blocking.
    fcntl(kept.get(), F_SETFL, fcntl(kept.get(), F_GETFL) | fcntl(fd, F_GETFL));
    return dup3(kept.get(), fd, fcntl(fd, F_GETFD) != 0 ? O_CLOEXEC : 0) == fd;
}

}  // namespace

long bind_socket(Twin& twin, const Call& call) {
    const int fd = call.integer(0);
    BindOrder order{};
    if (!is_keepable(fd)) return twin.run(call);
    std::memcpy(order.address.data(), call.buffer(1).data(), std::min(call.buffer(1).size(), order.address.size()));
    if (take_over(fd, order)) return 0;
    const long result = twin.run(call);
    // The program may have closed the socket, which only the keeper holds now.
    order.is_in_use = true;
    return result == -EADDRINUSE && take_over(fd, order) ? 0 : result;
}

long listen_on_socket(Twin& twin, const Call& call) {
    const long result = twin.run(call);
    if (result == 0 && is_keepable(call.integer(0))) supervisor::tell(ListenOrder{}, std::array{call.integer(0)});
    return result;
}

}  // namespace mvee::executor
