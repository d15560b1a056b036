"""Seconds for each verb on a small and a large input: as a command, in Python with its imports done, and in the app.

python -m spac.benchmarks.verbs RIG.glb
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import trimesh
from PIL import Image

from spac import cli
from spac.animals.rigs.rig import open_rig
from spac.benchmarks.cost import cost

# Later lines read what earlier ones wrote.
COMMANDS = (
    "generate --species giraffe --count 16 --size 256 --out small",
    "generate --species dog --species macaque --count 64 --size 1280x960 --out large",
    "stylize small --style harmonize --out small-styled",
    "stylize large --style harmonize --out large-styled",
    "convert small --to coco --out small-coco",
    "convert large --to coco --out large-coco",
    "check small",
    "check large",
    "predict ../photos/small.jpg --out small.csv",
    "predict ../photos/large.jpg --out large.csv",
    "evaluate small --split all",
    "evaluate large --split all --predictions large",
    "push small owner/small-{door}",
    "push large owner/large-{door}",
    "deploy owner/space-{door}",
    "rig {rig} --out rig",
    "prior {rig} --out prior",
    "export --out starter.onnx",
    "rig ../plain.ply --out plain",
    "rig ../dense.ply --out dense",
    "generate --like small-coco --count 16 --out like-small",
    "generate --like large-coco --count 160 --out like-large",
    "generate --species zebra --clip 3 --count 1 --size 640x360 --behaviour walking --herd 1 --out short",
    "generate --species zebra --clip 30 --count 1 --size 640x360 --behaviour walking --herd 1 --out long",
    "predict short --out short.csv --report short-gait",
    "predict long --out long.csv --report long-gait",
    "pick short --count 2 --out short-picks",
    "pick long --count 20 --out long-picks",
    "distill short --out short-student",
    "distill long --out long-student",
    "predict short --model short-student --out short-quick.csv",
    "predict long --model ../command/long-student --out long-quick.csv",
)
_ONLY_AS_COMMAND = "distill long"  # beside its minutes, the imports are nothing


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def as_command(arguments: list[str]) -> str:
    taken, _, megabytes = cost([sys.executable, "-m", "spac", *arguments])
    return f"{taken:.1f} s, {megabytes:.0f} MB"


def in_python(arguments: list[str]) -> str:
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        if cli.main(arguments):
            raise RuntimeError(f"{arguments} failed.")
    return f"{time.perf_counter() - start:.1f} s"


def time_verbs(rig: Path) -> None:
    import spac
    from spac.inference import Predictor

    Predictor.load()
    for verb in cli.VERBS:
        getattr(spac, verb)
    doors = {"command": as_command, "python": in_python}
    for line in COMMANDS:
        figures = []
        for door, run in list(doors.items())[: 1 if line.startswith(_ONLY_AS_COMMAND) else None]:
            Path(door).mkdir(exist_ok=True)
            with chdir(door):
                arguments = [word.format(door=door, rig=rig) for word in line.split()]
                figures.append(f"{door} {run(arguments)}")
        print(line, *figures, sep=" | ", flush=True)


def make_photos() -> None:
    """One render at 0.3 and at 24 megapixels."""
    as_command(["generate", "--species", "horse", "--count", "1", "--size", "640x480", "--out", "horse"])
    as_command(["convert", "horse", "--to", "coco", "--out", "photos"])
    picture = Image.open(next(Path("photos").rglob("*.jpg")))
    picture.save("photos/small.jpg")
    picture.resize((5656, 4242)).save("photos/large.jpg", quality=92)


def make_meshes(rig: Path) -> None:
    """The rig's bare skin, and the same with 16 times the faces."""
    animal = open_rig(rig).animal
    mesh = trimesh.Trimesh(animal.vertices, animal.faces)
    mesh.export("plain.ply")
    mesh.subdivide().subdivide().export("dense.ply")


@contextmanager
def running_app() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, "-u", "-m", "spac", "app", "--port", port, "--no-browser", "--style", "plain"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as app:
        try:
            print(f"app start | {seconds(lambda: next(line for line in app.stderr or () if port in line)):.1f}")
            yield f"http://127.0.0.1:{port}"
        finally:
            app.terminate()


def time_app(rig: Path) -> None:
    from gradio_client import Client, handle_file

    with running_app() as address:
        ask = Client(address, verbose=False).predict
        turned = partial(ask, api_name="/render")
        requests: dict[str, Callable[[int], object]] = {
            "render": lambda n: turned(species="dog", azimuth=20 * n),
            "finish": lambda n: ask("harmonize", api_name="/finish"),
            "render a rig": lambda n: turned(rig=handle_file(rig), azimuth=20 * n),
            "predict small": lambda n: ask(handle_file("photos/small.jpg"), api_name="/predict"),
            "predict large": lambda n: ask(handle_file("photos/large.jpg"), api_name="/predict"),
            "predict short": lambda n: ask(handle_file("command/short/zebra-0000.mp4"), api_name="/predict"),
            "predict long": lambda n: ask(handle_file("command/long/zebra-0000.mp4"), api_name="/predict"),
            "dataset small": lambda n: ask(["giraffe"], size=256, count=16, api_name="/dataset"),
        }
        for name, request in requests.items():
            first, *later = (seconds(partial(request, n)) for n in range(3))
            print(f"app {name} | first {first:.1f} | later {sum(later) / len(later):.2f}", flush=True)


def main() -> None:
    from tests.hub.stand_in import TOKEN, StandInHub  # so this runs only in a clone

    rig, hub = Path(sys.argv[1]).resolve(), StandInHub()
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    # Models come from the Hub's cache, so they must have been used once before.
    os.environ.update(HF_ENDPOINT=hub.url, HF_TOKEN=TOKEN, HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1")
    with TemporaryDirectory() as scratch, chdir(scratch):
        make_photos()
        make_meshes(rig)
        time_verbs(rig)
        time_app(rig)


if __name__ == "__main__":
    main()
