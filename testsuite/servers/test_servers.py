import contextlib
import resource
import signal

import pytest
from monitor.harness import MVEE

from servers.stock import NAMES, PAGE, serving


@pytest.mark.parametrize("name", [*NAMES, "nginx-tls"])
def test_serves_under_its_policy_and_stops_cleanly(name, capfd):
    with serving(name, [MVEE, "run", "--policy", name.partition("-")[0], "--"]) as server:
        with server.connect() as stalled:
            stalled.send(server.request()[:5])
            assert all(PAGE in server.fetch() for _ in range(50))
        assert name == "memcached" or server.load(1)[0] > 0
        # lighttpd takes SIGTERM with connections open for a failure.
        server.process.send_signal(signal.SIGINT if name == "lighttpd" else signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert "mvee:" not in capfd.readouterr().err


def test_nginx_holds_ten_thousand_connections():
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if ceiling < 12000:
        pytest.skip("this host allows too few descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (ceiling, ceiling))
    with serving("nginx", [MVEE, "run", "--"]) as server, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(10_000)]
        for client in clients:
            client.send(b"HEAD /page HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert all(client.recv(999).startswith(b"HTTP/1.1 200") for client in clients)


def test_nginx_refuses_no_connection_across_refreshes(tmp_path):
    refresh = ["--refresh", "300ms", "--refresh-signal", "QUIT", "--report", tmp_path / "report"]
    with serving("nginx", [MVEE, "run", *refresh, "--"]) as server:
        assert server.load(8)[0] > 0
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) in (0, -signal.SIGTERM)
    assert (tmp_path / "report").read_text() == ""
