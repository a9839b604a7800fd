"""Runs the command of `deploy/backtalk.service` on PostgreSQL, behind `deploy/nginx.conf`, all on loopback."""

import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from services import eventually, find_program

from backtalk import Project

DEPLOY, HOST = Path(__file__).parents[2] / "deploy", "mt.shop.example"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    include site.conf;
}
"""


class Loopback(httpx.HTTPTransport):
    """Connects to 127.0.0.1, whatever the URL's host. The certificate is still checked against that host."""

    def handle_request(self, request):
        url, extensions = request.url.copy_with(host="127.0.0.1"), request.extensions | {"sni_hostname": HOST}
        sent = httpx.Request(request.method, url, headers=request.headers, stream=request.stream, extensions=extensions)
        return super().handle_request(sent)


def substituted(name, replacements):
    text = (DEPLOY / name).read_text("utf-8")
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


@contextmanager
def running(command, log, is_ready, **options):
    with log.open("wb") as file, subprocess.Popen(command, stderr=file, **options) as process:
        try:
            eventually(lambda: is_ready() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.terminate()


@contextmanager
def backtalk(project, database_url, log):
    paths = {"/opt/backtalk/bin/": f"{shlex.quote(sys.executable)} -m ", "/var/lib/backtalk/shop": project.path.name}
    [command] = re.findall(r"(?m)^ExecStart=(.*)", substituted("backtalk.service", paths | {"8000": 0}))
    options = {"cwd": project.path.parent, "env": os.environ | {"BACKTALK_DATABASE_URL": database_url}}

    def address():
        return re.search(r"Serving at http://([\d.:]+),", log.read_text())

    with running(shlex.split(command), log, address, **options) as process:
        yield process, address()[1]


@contextmanager
def nginx(folder, upstream):
    """Yield the ports for HTTP and HTTPS. Only the addresses, the ports and the certificate's folder are changed."""
    program = find_program("nginx", *Path("/usr/sbin").glob("nginx"))
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem"
    names = f"-subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
    openssl = [find_program("openssl"), *certificate.split(), *names.split()]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = {80: first.getsockname()[1], 443: second.getsockname()[1]}
    changes = {"127.0.0.1:8000": upstream, f"/etc/letsencrypt/live/{HOST}/": ""}
    for public, port in ports.items():
        # The machine may have no IPv6.
        changes |= {f"listen {public}": f"listen 127.0.0.1:{port}", f"[::]:{public}": f"unix:{public}.socket"}
    (folder / "site.conf").write_text(substituted("nginx.conf", changes))
    (folder / "nginx.conf").write_text(NGINX)
    command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, folder / "nginx.log", (folder / "nginx.pid").exists, cwd=folder):
        yield ports.values()


@pytest.fixture(scope="module")
def site(create_project, formal_model, postgres, tmp_path_factory):
    """A running site. `client(address)` is a new visitor, and `key` has every right."""
    folder, database_url = tmp_path_factory.mktemp("site"), postgres()
    path = create_project(folder / "shop", formal_model).path
    with (path / "backtalk.toml").open("a") as settings:
        settings.write(f'[serve]\nallowed_hosts = ["{HOST}"]\ncors_origins = ["https://shop.example"]\n')
        settings.write("anonymous_burst = 2\nanonymous_per_minute = 0.001\n")
    (path / "feedback.db").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKTALK_DATABASE_URL", database_url)
        project = Project.open(path)
    key = project.keys.add("me", rights=["translate", "annotate", "admin"]).key
    with ExitStack() as stack:
        process, upstream = stack.enter_context(backtalk(project, database_url, folder / "backtalk.log"))
        http, https = stack.enter_context(nginx(folder, upstream))
        url, trusted = f"https://{HOST}:{https}", ssl.create_default_context(cafile=folder / "fullchain.pem")

        def client(address="127.0.0.2", key=None):
            transport = Loopback(verify=trusted, local_address=address)
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return stack.enter_context(httpx.Client(base_url=url, transport=transport, headers=headers, timeout=240))

        plain_url = f"http://{HOST}:{http}"
        yield SimpleNamespace(project=project, key=key, process=process, url=url, plain_url=plain_url, client=client)
