"""Reads from a bundle's own files what its host would start, and how it would check and stop that."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import httpx
import yaml
from dotenv import dotenv_values

from tests.support.machine import HAS_ROOT, PIP_OFFLINE, program

IMAGE = "registry.example.com/acme/shop"


class Service(NamedTuple):
    command: list
    check: list | str
    """A command, or an address to get."""
    grace: int
    user: int | None
    place: dict
    """The rest of `Machine.spawn`'s arguments."""

    def healthy(self, machine):
        if isinstance(self.check, list):
            return machine.spawn(self.check, user=self.user, **self.place).wait() == 0
        try:
            return httpx.get(self.check, trust_env=False, verify=False).status_code == 200
        except httpx.TransportError:
            return False


def output(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0 and not done.stderr, done.stdout + done.stderr
    return done.stdout


def instructions(folder):
    found = {}
    for line in (folder / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            name, _, rest = line.partition(" ")
            found.setdefault(name, []).append(rest)
    return found


def compose_config(folder):
    return json.loads(output(program("docker-compose"), "config", "--format", "json", cwd=folder))


def kubernetes_objects(folder):
    return {it["kind"]: it for it in yaml.safe_load_all(output(program("kubectl"), "kustomize", ".", cwd=folder))}


def _container(folder, machine, volume, grace, *, arguments=None, check=None, user=None, secrets=".env"):
    """What is not given is the image's."""
    image = instructions(folder)
    program("tini"), program("curl")
    user = user or next((int(it.split(":")[0]) for it in image.get("USER", ())), None if HAS_ROOT else 10001)
    place = {
        "mounts": {volume[1]: machine.volume(volume[0])},
        "read_only": {it.split()[1]: folder / it.split()[0] for it in image["COPY"]},
        "env": dict(it.split("=") for it in image["ENV"][0].split()) | dotenv_values(folder / secrets),
        "cwd": image["WORKDIR"][0],
    }
    command = json.loads(image["ENTRYPOINT"][0]) + (arguments or json.loads(image["CMD"][0]))
    return Service(command, check or json.loads(image["HEALTHCHECK"][0].partition("CMD ")[2]), grace, user, place)


def _script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def docker(folder, machine):
    """run.sh runs against a `docker` that only takes notes."""
    programs = machine.volume("bin")
    noting = f'(printf "%s\\t" "$@"; echo) >> {programs}/calls'
    _script(programs / "docker", f'{noting}; [ "$1" != inspect ] || echo "0 healthy"')
    output(folder / "run.sh", cwd="/", PATH=f"{programs}:{os.defpath}")
    calls = [line.split("\t")[:-1] for line in (programs / "calls").read_text().splitlines()]
    [image] = (call[call.index("--tag") + 1] for call in calls if call[0] == "build")
    for call in (call for call in calls if call[0] == "run"):
        flags = dict(pairwise(call))
        yield _container(
            folder,
            machine,
            flags["--volume"].split(":"),
            int(flags["--stop-timeout"]),
            arguments=call[call.index(image) + 1 :],
            check="--health-cmd" in flags and ["sh", "-c", flags["--health-cmd"]],
            secrets=flags["--env-file"],
        )


def compose(folder, machine):
    for name, it in compose_config(folder)["services"].items():
        if "build" in it:
            yield _container(
                folder,
                machine,
                (it["volumes"][0].get("source", name), it["volumes"][0]["target"]),
                int(it["stop_grace_period"].removesuffix("s")),
                arguments=it["command"],
                check=it.get("healthcheck", {}).get("test", [])[1:],
            )


def fly(folder, machine):
    app = tomllib.loads((folder / "fly.toml").read_text())
    [mount], web = app["mounts"], app["http_service"]
    checks = [web | web["checks"][0] | {"port": web["internal_port"]}, *app.get("checks", {}).values()]
    for name, command in app["processes"].items():
        [check] = (it for it in checks if name in it["processes"])
        volume = (mount["source"], mount["destination"]) if name in mount["processes"] else (name, "/data")
        address = f"http://127.0.0.1:{check['port']}{check['path']}"
        yield _container(folder, machine, volume, app["kill_timeout"], arguments=shlex.split(command), check=address)


def kubernetes(folder, machine):
    objects = kubernetes_objects(folder)
    for kind in (kind for kind in ("StatefulSet", "Deployment") if kind in objects):
        pod = objects[kind]["spec"]["template"]["spec"]
        [it] = pod["containers"]
        ports, probe = {port["name"]: port["containerPort"] for port in it["ports"]}, it["readinessProbe"]["httpGet"]
        yield _container(
            folder,
            machine,
            (kind, it["volumeMounts"][0]["mountPath"]),
            pod["terminationGracePeriodSeconds"],
            arguments=it["args"],
            check=f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}",
            user=pod["securityContext"]["runAsUser"],
        )


def systemd(folder, machine):
    """install.sh runs against a `systemctl` and a `useradd` that only take notes, and the units are verified."""
    programs, python = machine.volume("bin"), Path(shutil.which("python", path=machine.path))
    for name in ("systemctl", "useradd"):
        _script(programs / name, f'echo {name} "$@" >> /opt/calls')
    _script(programs / "python", f'cp -a {python.parents[1]} "$3"')  # for `-m venv`, since there is no index
    host = {"/opt": machine.volume("opt"), "/etc": machine.volume("etc"), "/run": machine.volume("run")}
    machine.volume("etc/systemd/system"), program("curl")
    shown, env = {"/bundle": folder, "/stand-ins": programs}, {"PYTHON": "/stand-ins/python"}
    env |= PIP_OFFLINE | {"PATH": "/stand-ins:/usr/bin:/bin"}
    installing = machine.spawn(["/bundle/install.sh"], user=0, mounts=host, read_only=shown, env=env)
    assert installing.wait() == 0, installing.log
    enabled = re.findall(r"enable --now (\S+)", (host["/opt"] / "calls").read_text())
    verifying = machine.spawn([program("systemd-analyze"), "verify", "--man=no", *enabled], user=0, mounts=host)
    assert verifying.wait() == 0 and "agentsd" not in verifying.log, verifying.log
    for name in enabled:
        instance = name.removesuffix(".service").partition("@")[2]
        text = (host["/etc"] / "systemd/system" / name.replace(f"@{instance}", "@")).read_text().replace("%i", instance)
        lines = re.findall(r"^(\w+)=(.*)", text, re.MULTILINE)
        unit = dict(lines)
        assert (
            f"useradd --system --user-group --home-dir /var/lib/{unit['User']}" in (host["/opt"] / "calls").read_text()
        )
        env = dict(it.split("=") for key, value in lines if key == "Environment" for it in value.split())
        secrets = machine.folder / unit["EnvironmentFile"].lstrip("/")
        assert secrets.stat().st_mode & 0o777 == 0o600
        place = {
            "mounts": {f"/var/lib/{unit['StateDirectory']}": machine.volume(unit["StateDirectory"])},
            "read_only": {"/opt": host["/opt"]},
            "env": env | dotenv_values(secrets),
            "cwd": unit["WorkingDirectory"],
        }
        yield Service(unit["ExecStart"].split(), unit["ExecStartPost"].split(), int(unit["TimeoutStopSec"]), 999, place)


READERS = {it.__name__: it for it in (docker, compose, fly, systemd, kubernetes)}
