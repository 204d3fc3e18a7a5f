"""The dashboard as it is reached in earnest: through a proxy or a tunnel, by Prometheus, and in Firefox."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
from urllib.parse import quote, urlsplit
from urllib.request import urlopen

from playwright.sync_api import expect

from tests.support.dashboard import button, dashboard, link_of, needs_browser, row, tells
from tests.support.folder import PATIENCE, free_port, needs, wait_for
from tests.support.hosts import needs_hosts

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {{
            proxy_pass http://{dashboard}/;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""


def wait_for_port(port, process):
    def is_open():
        assert process.poll() is None, process.err
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    wait_for(is_open)


@needs_browser
@needs("nginx", "openssl")
def test_behind_a_tls_proxy(here, page):
    (here / "jobs").mkdir()
    here.fill(long := "é" * 3000, "a/../b?c#d", name=(name := "jobs/../jobs/list.txt"))
    web = here.start("teaqueue", "web", "--port", "0", "--allow-host", "queues.localhost", name)
    link, port = urlsplit(link_of(web)), free_port()
    here.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout key.pem -out cert.pem"
    )
    (here / "nginx.conf").write_text(NGINX.format(port=port, dashboard=link.netloc))
    wait_for_port(port, here.start("nginx", "-p", here.path, "-c", "nginx.conf", "-e", "stderr"))

    assert page.goto(f"https://other.localhost:{port}/?{link.query}").status == 400
    page.goto(f"https://queues.localhost:{port}/?{link.query}")
    assert page.url == f"https://queues.localhost:{port}/" and page.context.cookies()[0]["secure"]
    page.get_by_role("link", name=name).click()
    button(row(page, "a/../b"), "Move to top").click()
    tells(page, "Moved")
    row(page, "ééé").get_by_role("link").click()
    button(page, "Cancel").click()
    tells(page, "Cancelled")
    assert here.lines(name) == ["a/../b?c#d"] and here.listed("-q", name, "--state", "cancelled") == [long]
    web.crash()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("^The dashboard is not answering"))


@needs_browser
@needs_hosts
@needs("ssh", "sshd", "ssh-keygen", "unshare", root=True)
def test_through_an_ssh_tunnel_with_a_client_on_a_third_host(here, hosts, make_folder, page):
    here.fill("render")
    here.start(*hosts.on(0), "teaqueue-server", "--public", "--port", "9000").says("Serving")
    link = urlsplit(link_of(here.start(*hosts.on(0), "teaqueue", "web")))
    there = make_folder("there")
    worker = there.script(
        "render",
        'echo "frame 1 on $(hostname)"; until [ -e go ]; do sleep 0.02; done; echo "no GPU" >&2; exit 4',
    )
    client = f"hostname gpubox; exec teaqueue-client --host {hosts.addresses[0]}:9000 {worker} {{}}"
    there.start(*hosts.on(1), "unshare", "--uts", "sh", "-c", client)

    here.shell("ssh-keygen -q -t ed25519 -N '' -f host_key; ssh-keygen -q -t ed25519 -N '' -f user_key")
    os.makedirs("/run/sshd", exist_ok=True)
    sshd = [*hosts.on(0), shutil.which("sshd"), "-i", "-f", os.devnull, "-h", str(here / "host_key")]
    sshd += [f"-oAuthorizedKeysFile={here / 'user_key.pub'}", "-oStrictModes=no", "-oUsePAM=yes"]
    options = [
        f"-oProxyCommand={shlex.join(sshd)}",
        "-oUserKnownHostsFile=known",
        "-oStrictHostKeyChecking=accept-new",
    ]
    tunnel = f"{(port := free_port())}:localhost:{link.port}"
    wait_for_port(port, here.start("ssh", "-F", os.devnull, "-i", "user_key", *options, "-NL", tunnel, "box"))

    page.goto(f"http://localhost:{port}/?{link.query}")
    page.get_by_role("link", name="queue.txt").click()
    expect(page.locator("#clients")).to_contain_text("gpubox")
    page.locator("#tabs").get_by_role("link", name="running").click()
    row(page, "on gpubox").get_by_role("link").click()
    expect(page.locator("#running pre")).to_have_text("frame 1 on gpubox")
    (there / "go").touch()
    expect(page.locator("#attempts pre")).to_have_text("no GPU")
    button(page, "Cancel").click()
    tells(page, "Cancelled")
    assert here.lines() == []


@needs("prometheus")
def test_prometheus_scrapes_it(here):
    here.fill("a", "bad", "b #tq: hold")
    here.fill("x", name=(odd := 'say "caf\udce9".txt'))
    here.server(), here.client()
    here.counts(done=1, failed=1)
    link, port = urlsplit(dashboard(here, "--key-file", "key", "queue.txt", odd)), free_port()
    job = {
        "job_name": "teaqueue",
        "scrape_interval": "1s",
        "authorization": {"credentials_file": "key"},
        "static_configs": [{"targets": [link.netloc]}],
    }
    (here / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    here.start("prometheus", *flags).says("ready to receive")

    def values(query, label):
        with urlopen(f"http://127.0.0.1:{port}/api/v1/query?query={quote(query)}", timeout=PATIENCE) as reply:
            return {each["metric"][label]: each["value"][1] for each in json.load(reply)["data"]["result"]}

    wait_for(lambda: values("teaqueue_up", "queue") == {"queue.txt": "1", 'say "caf\\xe9".txt': "0"})
    assert values('teaqueue_lines{queue="queue.txt"} > 0', "state") == {
        "done": "1",
        "failed": "1",
        "held": "1",
    }
    assert values("teaqueue_done_total > 0", "queue") == {"queue.txt": "1"}


@needs("firefox-esr")
def test_in_firefox(here):
    from marionette_driver.errors import MarionetteException
    from marionette_driver.marionette import Marionette

    here.fill("noisy", "x", "a", "x")
    here.server(), here.client(here.script("noisy", "seq 300; printf '1%%\\r2%%\\r'; exec sleep 600"), "{}")
    link, port = dashboard(here), free_port()
    (profile := here / "profile").mkdir()
    (profile / "user.js").write_text(
        f'user_pref("marionette.port", {port});\nuser_pref("network.dns.disabled", true);\n'
    )
    wait_for_port(
        port, here.start("firefox-esr", "--headless", "--no-remote", "--marionette", "--profile", profile)
    )
    firefox = Marionette("127.0.0.1", port)
    firefox.start_session()

    def holds(expression):
        def is_true():
            with contextlib.suppress(MarionetteException):
                return firefox.execute_script(
                    f"const find = (path) => document.querySelector(path); return {expression}"
                )

        wait_for(is_true)

    def click(path, times=1):
        holds(f"find('.guarded') && !find({path!r}).ariaDisabled")
        firefox.execute_script(
            "arguments[0].scrollIntoView({block: 'center'})",
            [target := firefox.find_element("css selector", path)],
        )
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(
            0, 0, origin=target
        )
        for _ in range(times):
            mouse.click()
        mouse.perform()

    firefox.navigate(link)
    click("h2 a")
    holds("document.querySelectorAll('.rows li').length == 3")
    click(".rows li:last-child [data-action^=cancel] button", times=2)
    holds("find('#notice').textContent.includes('Cancelled')")
    assert here.lines() == ["noisy", "x", "a"]
    holds("find('[data-count=left]').textContent == 3")
    click("#notice button")
    wait_for(lambda: here.lines() == ["noisy", "x", "a", "x"])
    click("#tabs [data-key=running]")
    click(".rows [data-key^=running] a")
    holds("find('pre').textContent.endsWith('300\\n2%')")
    holds(
        "Math.abs(find('pre').getBoundingClientRect().bottom - find('.screen').getBoundingClientRect().bottom) < 2"
    )
    firefox.delete_session()
