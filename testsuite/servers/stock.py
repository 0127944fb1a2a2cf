"""Debian's own servers, set up in a temporary folder, and a client for each."""

import contextlib
import random
import re
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from monitor.harness import Process, Word, accepts, free_port, run, started, wait_until

PAGE = random.Random(7).randbytes(27_000)
LARGE_SIZE = 8 << 20
APACHE_MODULES = "/usr/lib/apache2/modules"
NAMES = ["nginx", "apache-event", "apache-prefork", "lighttpd", "redis", "memcached"]


def configure_nginx(folder: Path, port: int, uses_tls: bool) -> list[Word]:
    certificate = ""
    if uses_tls:
        key = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-keyout",
            "key",
            "-out",
            "certificate",
        ]
        run("openssl", "req", "-x509", "-subj", "/CN=localhost", *key, cwd=folder)
        certificate = "ssl_certificate certificate; ssl_certificate_key key;"
    spools = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "conf").write_text(f"""
        daemon off; pid pid; worker_rlimit_nofile 12000; events {{ worker_connections 11500; }}
        http {{
            {spools} access_log off; sendfile on; root {folder};
            server {{ listen 127.0.0.1:{port} backlog=4096 {"ssl" if uses_tls else ""}; {certificate} }}
        }}""")
    return ["/usr/sbin/nginx", "-e", "errors", "-p", folder, "-c", "conf"]


def configure_apache(folder: Path, port: int, model: str) -> list[Word]:
    modules = [f"LoadModule {name}_module {APACHE_MODULES}/mod_{name}.so" for name in (f"mpm_{model}", "authz_core")]
    settings = [f"Listen 127.0.0.1:{port}", "ServerName localhost", "User nobody", "Group nogroup"]
    (folder / "conf").write_text(
        "\n".join([*modules, *settings, "PidFile pid", "ErrorLog errors", "DocumentRoot .", ""])
    )
    return ["/usr/sbin/apache2", "-DFOREGROUND", "-d", folder, "-f", "conf"]


def configure(name: str, folder: Path, port: int) -> list[Word]:
    if name.startswith("nginx"):
        return configure_nginx(folder, port, name == "nginx-tls")
    if name.startswith("apache"):
        return configure_apache(folder, port, name.partition("-")[2])
    if name == "lighttpd":
        settings = {"document-root": f'"{folder}"', "errorlog": '"errors"', "bind": '"127.0.0.1"', "port": port}
        (folder / "conf").write_text("".join(f"server.{key} = {value}\n" for key, value in settings.items()))
        return ["/usr/sbin/lighttpd", "-D", "-f", "conf"]
    if name == "redis":
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", "errors"]
    return ["memcached", "--user=nobody", "--listen=127.0.0.1", f"--port={port}"]


@dataclass
class Server:
    name: str
    port: int
    process: Process

    def connect(self) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), 60)
        if self.name != "nginx-tls":
            return client
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context.wrap_socket(client)

    def request(self) -> bytes:
        """Asks for PAGE, and for the end of the connection."""
        if self.name == "redis":
            return b"*3\r\n$3\r\nSET\r\n$4\r\npage\r\n$%d\r\n%s\r\nGET page\r\nQUIT\r\n" % (len(PAGE), PAGE)
        if self.name == "memcached":
            return b"set page 0 0 %d\r\n%s\r\nget page\r\nquit\r\n" % (len(PAGE), PAGE)
        return b"GET /page HTTP/1.0\r\n\r\n"

    def fetch(self) -> bytes:
        with self.connect() as client:
            client.sendall(self.request())
            return b"".join(iter(lambda: client.recv(1 << 16), b""))

    def load(self, seconds: int, path: str = "page") -> tuple[float, float]:
        """Requests a second, and the 99th percentile of their latency in milliseconds. Not for memcached."""
        if self.name == "redis":
            options = ["-t", "set,get", "-r", "10000", "-n", str(30_000 * seconds), "--csv"]
            rows = [
                row.split('","') for row in run("redis-benchmark", "-p", str(self.port), *options).stdout.split()[1:]
            ]
            return len(rows) / sum(1 / float(row[1]) for row in rows), max(float(row[6]) for row in rows)
        url = f"{'https' if self.name == 'nginx-tls' else 'http'}://127.0.0.1:{self.port}/{path}"
        output = run("wrk", "--latency", "-t1", "-c32", f"-d{seconds}", url).stdout
        [(latency, unit, rate)] = re.findall(r"99%\s+([\d.]+)(us|ms|s).*Requests/sec:\s+([\d.]+)", output, re.S)
        assert "Non-2xx" not in output and not re.search("connect [1-9]", output), output
        return float(rate), float(latency) * {"us": 0.001, "ms": 1, "s": 1000}[unit]


@contextlib.contextmanager
def serving(name: str, prefix: Sequence[Word]) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as place:
        folder, port = Path(place), free_port()
        folder.chmod(0o755)
        (folder / "page").write_bytes(PAGE)
        (folder / "large").write_bytes(bytes(LARGE_SIZE))
        with started(
            *prefix, *configure(name, folder, port), cwd=folder, stdout=subprocess.DEVNULL, stderr=None
        ) as process:
            wait_until(lambda: accepts(port))
            yield Server(name, port, process)
